#include "interop/src/import/message.hpp"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <climits>
#include <cstring>

#include "core/src/walk.hpp"
#include "lacuna/autodiff/elementwise.hpp"

namespace lacuna::interop::importing {
namespace {

/// Hands the parser a piece at a time, until what it has built outgrows what it has read. Two bytes of a file can stand
/// for an empty message that takes hundreds.
class MeteredInput final : public google::protobuf::io::ZeroCopyInputStream {
 public:
  MeteredInput(std::string_view bytes, const google::protobuf::Arena& arena, std::int64_t allowance)
      : pieces_(bytes.data(), static_cast<int>(bytes.size()), piece_bytes), arena_(arena), allowance_(allowance) {}

  bool Next(const void** data, int* size) override {
    const auto built = static_cast<std::int64_t>(arena_.SpaceUsed());
    is_over_limit_ = is_over_limit_ || built - usual_growth * (ByteCount() + piece_bytes) > allowance_;
    return !is_over_limit_ && pieces_.Next(data, size);
  }
  void BackUp(int count) override { pieces_.BackUp(count); }
  bool Skip(int count) override { return pieces_.Skip(count); }
  std::int64_t ByteCount() const override { return pieces_.ByteCount(); }

  bool is_over_limit() const { return is_over_limit_; }

 private:
  static constexpr int piece_bytes = 1 << 18;
  // A list of floats doubles as it grows, and the arena keeps its earlier copies.
  static constexpr int usual_growth = 4;

  google::protobuf::io::ArrayInputStream pieces_;
  const google::protobuf::Arena& arena_;
  std::int64_t allowance_;
  bool is_over_limit_ = false;
};

}  // namespace

void read_message(const std::filesystem::path& path, const Limits& limits, std::string_view kind,
                  google::protobuf::MessageLite& message) {
  require_message_size(path, limits, kind);
  parse_message(read_whole_file(path, limits), limits, kind, message);
}

void require_message_size(const std::filesystem::path& path, const Limits& limits, std::string_view kind) {
  std::error_code unreadable;
  if (std::filesystem::file_size(path, unreadable) > INT_MAX && !unreadable)
    fail("it is not {}: protobuf files are smaller than 2 GiB", kind);
  require_file_size(path, limits);
}

void parse_message(std::string_view bytes, const Limits& limits, std::string_view kind,
                   google::protobuf::MessageLite& message) {
  MeteredInput input(bytes, *message.GetArena(), limits.max_implied_bytes);
  const bool is_whole = message.ParseFromZeroCopyStream(&input);
  if (input.is_over_limit()) {
    fail("its nodes and lists would take over {} bytes more than the file stores; raise Limits::max_implied_bytes",
         limits.max_implied_bytes);
  }
  if (!is_whole) fail("the file is truncated, or is not {}", kind);
}

Shape stored_shape(std::span<const std::int64_t> extents) {
  if (extents.size() > max_rank) fail("a shape of {} axes is over the limit of {}", extents.size(), max_rank);
  if (std::ranges::any_of(extents, [](std::int64_t extent) { return extent < 0; }))
    fail("the shape {} has a negative extent", detail::list_text(extents));
  return Shape(extents);
}

void require_bytes(std::uint64_t count, const Shape& shape, DType dtype) {
  const std::uint64_t needed = shape.size() * size_of(dtype);
  if (count != needed) fail("{}{} takes {} bytes, but the file has {} for it", dtype, shape, needed, count);
}

Tensor tensor_from_bytes(std::string_view bytes, const Shape& shape, DType dtype, Budget& budget) {
  require_bytes(bytes.size(), shape, dtype);
  return tensor_from_bytes(bytes, shape, stored_type_of(dtype), budget);
}

Tensor tensor_from_bytes(std::string_view bytes, const Shape& shape, const StoredType& type, Budget& budget) {
  const Source source{[&](void* destination, std::uint64_t count) {
                        std::memcpy(destination, bytes.data(), count);
                        bytes.remove_prefix(count);
                      },
                      bytes.size()};
  return read_elements(source, type, std::endian::little, shape, budget);
}

Tensor tensor_from_list(const TensorView& listed, const Shape& shape, DType dtype) {
  if (listed.size() > shape.size()) fail("{} elements are too many for the shape {}", listed.size(), shape);
  if (listed.size() == 0) return Tensor::zeros(shape, dtype);
  const Tensor given = cast(Tensor::borrow(listed), dtype).value();
  Tensor list = Tensor::empty({shape.size()}, dtype);
  const TensorRef elements = list.mutable_ref();
  detail::copy_elements(given, elements(Slice{0, given.size()}));
  detail::copy_elements(given(-1), elements(Slice{given.size()}));
  return list.reshape(shape.dims());
}

}  // namespace lacuna::interop::importing
