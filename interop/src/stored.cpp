#include "interop/src/stored.hpp"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "core/src/dispatch.hpp"
#include "core/src/half_floats.hpp"

namespace lacuna::interop {
namespace {

template <class To, class From> To exactly(From value) {
  if (!std::in_range<To>(value)) fail("the value {} does not fit in {}", value, dtype_of<To>);
  return static_cast<To>(value);
}

// Kernels rely on a boolean being 0 or 1.
bool is_set(std::uint8_t flag) { return flag != 0; }

template <class From, class To, To (*Convert)(From) = exactly<To, From>>
constexpr StoredType read_as(std::string_view code) {
  return {code, sizeof(From), dtype_of<To>, [](const std::byte* from, std::byte* to, std::int64_t count) {
            for (std::int64_t i = 0; i < count; ++i) {
              From value;
              std::memcpy(&value, from + i * sizeof value, sizeof value);
              reinterpret_cast<To*>(to)[i] = Convert(value);
            }
          }};
}

// The first of each dtype is the one that gets written.
constexpr StoredType stored_types[] = {
    {"f4", 4, DType::f32},
    {"f8", 8, DType::f64},
    {"i4", 4, DType::i32},
    {"i8", 8, DType::i64},
    {"u1", 1, DType::u8},
    read_as<std::uint8_t, bool, is_set>("b1"),
    read_as<std::uint16_t, float, detail::from_f16>("f2"),
    read_as<std::int8_t, std::int32_t>("i1"),
    read_as<std::int16_t, std::int32_t>("i2"),
    read_as<std::uint16_t, std::int32_t>("u2"),
    read_as<std::uint32_t, std::int64_t>("u4"),
    read_as<std::uint64_t, std::int64_t>("u8"),
};
static_assert(detail::has_every_dtype(stored_types));

}  // namespace

const StoredType* find_stored_type(std::string_view code) {
  const StoredType* type = std::ranges::find(stored_types, code, &StoredType::code);
  return type == std::end(stored_types) ? nullptr : type;
}

const StoredType& stored_type_of(DType dtype) { return *std::ranges::find(stored_types, dtype, &StoredType::dtype); }

Tensor read_elements(const Source& source, const StoredType& type, std::endian order, const Shape& shape,
                     Budget& budget) {
  if (std::cmp_greater(shape.size() * type.size, source.capacity)) {
    fail("the file is truncated: it is too short for the {} bytes of the shape {}", shape.size() * type.size, shape);
  }
  budget.charge(shape, type.dtype);
  Tensor tensor = Tensor::empty(shape, type.dtype);
  std::byte* const elements = tensor.mutable_ref().bytes();

  // In pieces, so that a conversion needs no second copy of the whole.
  constexpr std::int64_t piece = 1 << 16;
  std::vector<std::byte> staged(type.convert != nullptr ? std::min(piece, shape.size()) * type.size : 0);
  for (std::int64_t done = 0; done < shape.size(); done += piece) {
    const std::int64_t count = std::min(piece, shape.size() - done);
    std::byte* const destination = elements + done * size_of(type.dtype);
    std::byte* const raw = type.convert != nullptr ? staged.data() : destination;
    source.read(raw, count * type.size);
    if (order != std::endian::native && type.size > 1) {
      for (std::byte* element = raw; element != raw + count * type.size; element += type.size) {
        std::reverse(element, element + type.size);
      }
    }
    if (type.convert != nullptr) type.convert(raw, destination, count);
  }
  return tensor;
}

}  // namespace lacuna::interop
