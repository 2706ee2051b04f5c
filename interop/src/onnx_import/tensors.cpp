#include "interop/src/onnx_import/tensors.hpp"

#include <charconv>
#include <fstream>

#include <cstring>
#include "core/src/files.hpp"
#include "core/src/half_floats.hpp"
#include "interop/src/import/message.hpp"
#include "interop/src/onnx_import/skeleton.hpp"
#include "interop/src/onnx_types.hpp"

namespace lacuna::interop::importing {
namespace {

namespace fs = std::filesystem;
using onnx::TensorProto;

struct NarrowOnnxType {
  int code;  // A number, since the later ones have no name in older headers.
  NarrowType type;
};

constexpr NarrowOnnxType narrow_onnx_types[] = {
    {TensorProto::INT8, {DType::i32, 8}},
    {TensorProto::INT16, {DType::i32, 16}},
    {TensorProto::UINT16, {DType::i32, 16, false}},
    {TensorProto::UINT32, {DType::i64, 32, false}},
    {TensorProto::FLOAT16, {DType::f32, 16, true, 10, 15, Specials::ieee}},
    {TensorProto::BFLOAT16, {DType::f32, 16, true, 7, 127, Specials::ieee}},
    {17, {DType::f32, 8, true, 3, 7, Specials::nan_on_top}},     // FLOAT8E4M3FN
    {18, {DType::f32, 8, true, 3, 8, Specials::nan_for_zero}},   // FLOAT8E4M3FNUZ
    {19, {DType::f32, 8, true, 2, 15, Specials::ieee}},          // FLOAT8E5M2
    {20, {DType::f32, 8, true, 2, 16, Specials::nan_for_zero}},  // FLOAT8E5M2FNUZ
    {21, {DType::i32, 4, false}},                                // UINT4
    {22, {DType::i32, 4}},                                       // INT4
    {23, {DType::f32, 4, true, 1, 1}},                           // FLOAT4E2M1
    {25, {DType::i32, 2, false}},                                // UINT2
    {26, {DType::i32, 2}},                                       // INT2
};

constexpr StoredType stored_bfloat16{"", 2, DType::f32, [](const std::byte* from, std::byte* to, std::int64_t count) {
                                       for (std::int64_t i = 0; i < count; ++i) {
                                         std::uint16_t bits = 0;
                                         std::memcpy(&bits, from + i * sizeof bits, sizeof bits);
                                         reinterpret_cast<float*>(to)[i] = detail::from_bf16(bits);
                                       }
                                     }};

const StoredType& stored_as(int code, const NarrowType& type) {
  if (type.bits <= 8) return stored_type_of(DType::u8);
  if (code == TensorProto::BFLOAT16) return stored_bfloat16;
  const char letter = is_floating(type.dtype) ? 'f' : (type.is_signed ? 'i' : 'u');
  return *find_stored_type(fmt::format("{}{}", letter, type.bits / 8));
}

void require_stored_bytes(std::uint64_t count, const Shape& shape, const StoredType& type) {
  if (type.size == size_of(type.dtype)) return require_bytes(count, shape, type.dtype);
  require_bytes(count, Shape{shape.size() * type.size}, DType::u8);
}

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

Tensor read_external(const TensorProto& proto, const Shape& shape, const StoredType& type, const fs::path& model,
                     Budget& budget) {
  std::string location;
  bool is_in_own_file = false;
  std::uint64_t offset = 0;
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = byte_count(entry);
    if (entry.key() == "length") require_stored_bytes(byte_count(entry), shape, type);
    if (entry.key() == own_file_key) is_in_own_file = true;
  }
  return detail::with_context(is_in_own_file ? "its elements" : "the external data " + quote(location), [&] {
    const fs::path path = is_in_own_file ? model : path_inside(model.parent_path(), location);
    const std::uint64_t size = detail::InputFile(path).size();
    std::ifstream file(path, std::ios::binary);
    file.seekg(static_cast<std::streamoff>(std::min(offset, size)));
    const auto read = [&](void* destination, std::uint64_t bytes) {
      if (!file.read(static_cast<char*>(destination), static_cast<std::streamsize>(bytes)))
        fail("cannot read the file");
    };
    return read_elements({read, size - std::min(offset, size)}, type, std::endian::little, shape, budget);
  });
}

// A list holds the bits of each element, or of each byte of elements, in a wider integer.
std::string listed_bytes(const TensorProto& proto, int size) {
  std::string bytes;
  const auto append = [&](auto number) {
    bytes.append(reinterpret_cast<const char*>(&number), std::min<std::size_t>(size, sizeof number));
  };
  std::ranges::for_each(proto.int32_data(), append);
  std::ranges::for_each(proto.uint64_data(), append);
  return bytes;
}

// The first element of a byte is in its lowest bits.
Tensor unpacked(const Tensor& bytes, int bits, const Shape& shape, Budget& budget) {
  budget.charge(shape, DType::u8);
  Tensor codes = Tensor::empty(shape, DType::u8);
  const auto* packed = bytes.data<std::uint8_t>();
  auto* each = codes.mutable_ref().data<std::uint8_t>();
  for (std::int64_t i = 0; i < shape.size(); ++i) each[i] = packed[i * bits / 8] >> (i * bits % 8) & ((1 << bits) - 1);
  return codes;
}

Tensor read_narrow(const TensorProto& proto, const Shape& shape, const NarrowType& narrow, const fs::path& model,
                   Budget& budget) {
  const StoredType& type = stored_as(proto.data_type(), narrow);
  const Shape units = narrow.bits >= 8 ? shape : Shape{(shape.size() * narrow.bits + 7) / 8};
  Tensor stored;
  if (proto.data_location() == TensorProto::EXTERNAL) {
    stored = read_external(proto, units, type, model, budget);
  } else {
    const std::string bytes = proto.has_raw_data() ? proto.raw_data() : listed_bytes(proto, type.size);
    require_stored_bytes(bytes.size(), units, type);
    stored = tensor_from_bytes(bytes, units, type, budget);
  }
  return narrow.bits >= 8 ? stored : unpacked(stored, narrow.bits, shape, budget);
}

}  // namespace

std::optional<DType> dtype_of_onnx(std::int64_t type) {
  for (const OnnxType& known : onnx_types) {
    if (known.code == type) return known.dtype;
  }
  const NarrowType* narrow = narrow_type_of_onnx(type);
  return narrow != nullptr ? std::optional(narrow->dtype) : std::nullopt;
}

const NarrowType* narrow_type_of_onnx(std::int64_t type) {
  const NarrowOnnxType* found = std::ranges::find(narrow_onnx_types, type, &NarrowOnnxType::code);
  return found == std::end(narrow_onnx_types) ? nullptr : &found->type;
}

std::string describe_onnx_type(std::int64_t type) {
  const bool has_name = type >= 0 && type <= TensorProto::DataType_MAX;
  return "the type " + (has_name ? TensorProto::DataType_Name(static_cast<int>(type)) : fmt::format("number {}", type));
}

Tensor read_onnx_tensor(const TensorProto& proto, const fs::path& model, Budget& budget) {
  const DType dtype = dtype_of_onnx(proto.data_type()).value();
  const Shape shape = stored_shape({proto.dims().data(), static_cast<std::size_t>(proto.dims_size())});
  if (const NarrowType* narrow = narrow_type_of_onnx(proto.data_type()))
    return read_narrow(proto, shape, *narrow, model, budget);
  if (proto.data_location() == TensorProto::EXTERNAL)
    return read_external(proto, shape, stored_type_of(dtype), model, budget);
  if (proto.has_raw_data()) return tensor_from_bytes(proto.raw_data(), shape, dtype, budget);
  const TensorView listed = onnx_type_of(dtype).listed(proto);
  if (listed.size() != shape.size())
    fail("{}{} has {} elements, but the file lists {}", dtype, shape, shape.size(), listed.size());
  budget.charge(shape, dtype);
  return tensor_from_list(listed, shape, dtype);
}

}  // namespace lacuna::interop::importing
