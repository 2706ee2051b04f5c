#include "interop/src/onnx_import/skeleton.hpp"

#include <onnx/onnx_pb.h>

#include <fstream>
#include <optional>

#include <utility>
#include "core/src/files.hpp"
#include "interop/src/reading.hpp"

namespace lacuna::interop::importing {
namespace {

enum class Part : std::uint8_t { model, function, graph, node, attribute, tensor, elements };

struct Holding {
  Part outer;
  int field;
  Part inner;
};

// The ways from a model to elements that lie in the file as they do in memory.
constexpr Holding holdings[] = {
    {Part::model, onnx::ModelProto::kGraphFieldNumber, Part::graph},
    {Part::model, onnx::ModelProto::kFunctionsFieldNumber, Part::function},
    {Part::function, onnx::FunctionProto::kNodeFieldNumber, Part::node},
    {Part::graph, onnx::GraphProto::kNodeFieldNumber, Part::node},
    {Part::graph, onnx::GraphProto::kInitializerFieldNumber, Part::tensor},
    {Part::node, onnx::NodeProto::kAttributeFieldNumber, Part::attribute},
    {Part::attribute, onnx::AttributeProto::kGFieldNumber, Part::graph},
    {Part::attribute, onnx::AttributeProto::kTFieldNumber, Part::tensor},
    {Part::tensor, onnx::TensorProto::kRawDataFieldNumber, Part::elements},
    {Part::tensor, onnx::TensorProto::kFloatDataFieldNumber, Part::elements},
    {Part::tensor, onnx::TensorProto::kDoubleDataFieldNumber, Part::elements},
};

std::optional<Part> part_in(Part outer, std::uint64_t field) {
  for (const Holding& holding : holdings) {
    if (holding.outer == outer && std::cmp_equal(holding.field, field)) return holding.inner;
  }
  return std::nullopt;
}

void append_varint(std::string& bytes, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) bytes.push_back(static_cast<char>(number | 0x80));
  bytes.push_back(static_cast<char>(number));
}

// Fields that a TensorProto can end with.
std::string place_in_file(std::uint64_t offset, std::uint64_t length) {
  onnx::TensorProto place;
  place.set_data_location(onnx::TensorProto::EXTERNAL);
  for (const auto& [key, number] :
       {std::pair<std::string_view, std::uint64_t>{own_file_key, 1}, {"offset", offset}, {"length", length}}) {
    onnx::StringStringEntryProto& entry = *place.add_external_data();
    entry.set_key(std::string(key));
    entry.set_value(std::to_string(number));
  }
  return place.SerializeAsString();
}

class SkeletonReader {
 public:
  explicit SkeletonReader(const std::filesystem::path& path) : file_(path, std::ios::binary) {}

  // The message from here to `end`.
  std::string read(Part part, std::uint64_t end, int depth) {
    std::string bytes;
    std::string place;
    while (position_ < end) {
      const std::uint64_t tag = varint(end);
      const std::uint64_t wire_type = tag % 8;
      const std::uint64_t number = wire_type == varying || wire_type == delimited ? varint(end) : 0;
      if (wire_type == delimited) require(number <= end - position_);
      const bool is_opened = wire_type == delimited && number >= least_left_out && depth < deepest;
      const std::optional<Part> inner = is_opened ? part_in(part, tag / 8) : std::nullopt;
      if (inner == Part::elements) {
        place = place_in_file(position_, number);
        file_.seekg(static_cast<std::streamoff>(position_ += number));
        continue;
      }
      append_varint(bytes, tag);
      if (inner) {
        const std::string message = read(*inner, position_ + number, depth + 1);
        append_varint(bytes, message.size());
        bytes += message;
      } else if (wire_type == varying || wire_type == delimited) {
        append_varint(bytes, number);
        if (wire_type == delimited) copy(number, end, bytes);
      } else {
        require(wire_type == four_bytes || wire_type == eight_bytes);
        copy(wire_type == four_bytes ? 4 : 8, end, bytes);
      }
    }
    bytes += place;
    return bytes;
  }

 private:
  enum WireType : std::uint8_t { varying = 0, eight_bytes = 1, delimited = 2, four_bytes = 5 };
  static constexpr std::uint64_t least_left_out = 1024;
  static constexpr int deepest = 100;  // As for the parser, which refuses what lies deeper.

  static void require(bool holds) {
    if (!holds) fail("the file is truncated, or is not an ONNX model");
  }

  std::uint64_t varint(std::uint64_t end) {
    std::uint64_t number = 0;
    for (int shift = 0;; shift += 7) {
      const int byte = file_.rdbuf()->sbumpc();
      require(byte >= 0 && shift < 64 && position_++ < end);
      number |= static_cast<std::uint64_t>(byte & 0x7F) << shift;
      if (byte < 0x80) return number;
    }
  }

  void copy(std::uint64_t count, std::uint64_t end, std::string& bytes) {
    require(count <= end - position_);
    bytes.resize(bytes.size() + count);
    require(!file_.read(bytes.data() + bytes.size() - count, static_cast<std::streamsize>(count)).fail());
    position_ += count;
  }

  std::ifstream file_;
  std::uint64_t position_ = 0;
};

}  // namespace

std::string read_skeleton(const std::filesystem::path& path) {
  return SkeletonReader(path).read(Part::model, detail::InputFile(path).size(), 0);
}

}  // namespace lacuna::interop::importing
