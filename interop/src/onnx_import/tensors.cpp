#include "interop/src/onnx_import/tensors.hpp"

#include <charconv>
#include <fstream>

#include "core/src/files.hpp"
#include "interop/src/import/message.hpp"
#include "interop/src/onnx_types.hpp"

namespace lacuna::interop::importing {
namespace {

namespace fs = std::filesystem;
using onnx::TensorProto;

std::uint64_t byte_count(const onnx::StringStringEntryProto& entry) {
  const std::string& text = entry.value();
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size())
    fail("the external data's {} is {}, which is not a number of bytes", entry.key(), quote(text));
  return count;
}

// Links are followed first, so that none leads out. `weakly_canonical` would leave the one in "absent/../link".
fs::path path_inside(const fs::path& folder, const std::string& location) {
  std::error_code error;
  const fs::path root = fs::canonical(folder.empty() ? "." : folder, error);
  fs::path path = error ? fs::path() : fs::canonical(root / location, error);
  if (error) fail("cannot open the file: {}", error.message());
  const bool is_relative = fs::path(location).is_relative() && location.find('\0') == std::string::npos;
  if (!is_relative || std::ranges::mismatch(root, path).in1 != root.end())
    fail("it must be a relative path that stays inside the model's folder");
  return path;
}

Tensor read_external(const TensorProto& proto, const Shape& shape, DType dtype, const fs::path& folder,
                     Budget& budget) {
  std::string location;
  std::uint64_t offset = 0;
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = byte_count(entry);
    if (entry.key() == "length") require_bytes(byte_count(entry), shape, dtype);
  }
  return detail::with_context("the external data " + quote(location), [&] {
    const fs::path path = path_inside(folder, location);
    const std::uint64_t size = detail::InputFile(path).size();
    std::ifstream file(path, std::ios::binary);
    file.seekg(static_cast<std::streamoff>(std::min(offset, size)));
    const auto read = [&](void* destination, std::uint64_t bytes) {
      if (!file.read(static_cast<char*>(destination), static_cast<std::streamsize>(bytes)))
        fail("cannot read the file");
    };
    return read_elements({read, size - std::min(offset, size)}, stored_type_of(dtype), std::endian::little, shape,
                         budget);
  });
}

}  // namespace

std::optional<DType> dtype_of_onnx(std::int64_t type) {
  for (const OnnxType& known : onnx_types) {
    if (known.code == type) return known.dtype;
  }
  return std::nullopt;
}

std::string describe_onnx_type(std::int64_t type) {
  const bool has_name = type >= 0 && type <= TensorProto::DataType_MAX;
  return "the type " + (has_name ? TensorProto::DataType_Name(static_cast<int>(type)) : fmt::format("number {}", type));
}

Tensor read_onnx_tensor(const TensorProto& proto, const fs::path& folder, Budget& budget) {
  const DType dtype = dtype_of_onnx(proto.data_type()).value();
  const Shape shape = stored_shape({proto.dims().data(), static_cast<std::size_t>(proto.dims_size())});
  if (proto.data_location() == TensorProto::EXTERNAL) return read_external(proto, shape, dtype, folder, budget);
  if (proto.has_raw_data()) return tensor_from_bytes(proto.raw_data(), shape, dtype, budget);
  const TensorView listed = onnx_type_of(dtype).listed(proto);
  if (listed.size() != shape.size())
    fail("{}{} has {} elements, but the file lists {}", dtype, shape, shape.size(), listed.size());
  budget.charge(shape, dtype);
  return tensor_from_list(listed, shape, dtype);
}

}  // namespace lacuna::interop::importing
