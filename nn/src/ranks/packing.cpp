#include "nn/src/ranks/packing.hpp"

#include <algorithm>
#include <utility>

#include "core/src/fail.hpp"

namespace lacuna::detail {
namespace {

std::size_t bytes_in(const Tensor& tensor) { return tensor.size() * size_of(tensor.dtype()); }

struct Writer {
  void bytes(const void* source, std::size_t count) { message.append(static_cast<const char*>(source), count); }
  void number(std::int64_t value) { bytes(&value, sizeof value); }
  void text(std::string_view value) {
    number(std::ssize(value));
    message += value;
  }

  std::string message;
};

struct Reader {
  std::string_view take(std::size_t count) {
    if (count > rest.size()) fail("a message from rank 0 ends early; do all ranks run the same program?");
    return std::exchange(rest, rest.substr(count)).substr(0, count);
  }
  void bytes(void* destination, std::size_t count) { std::ranges::copy(take(count), static_cast<char*>(destination)); }
  std::int64_t number() {
    std::int64_t value = 0;
    bytes(&value, sizeof value);
    return value;
  }
  std::string text() { return std::string(take(number())); }

  std::string_view rest;
};

}  // namespace

std::string pack(const Safetensors& contents) {
  Writer out;
  out.number(std::ssize(contents.metadata));
  for (const auto& [key, value] : contents.metadata) {
    out.text(key);
    out.text(value);
  }
  for (const auto& [name, tensor] : contents.tensors) {
    const Tensor packed = tensor.contiguous();
    out.text(name);
    out.number(static_cast<std::int64_t>(packed.dtype()));
    out.number(packed.rank());
    for (const std::int64_t extent : packed.shape().dims()) out.number(extent);
    out.bytes(packed.view().bytes(), bytes_in(packed));
  }
  return std::move(out.message);
}

Safetensors unpack(std::string_view message) {
  Reader in{message};
  Safetensors contents;
  for (std::int64_t left = in.number(); left > 0; --left) {
    const std::string key = in.text();
    contents.metadata[key] = in.text();
  }
  while (!in.rest.empty()) {
    Tensor& tensor = contents.tensors[in.text()];
    const auto dtype = static_cast<DType>(in.number());
    Dims extents;
    for (std::int64_t left = in.number(); left > 0; --left) extents.push_back(in.number());
    tensor = Tensor::empty(Shape(extents), dtype);
    in.bytes(tensor.mutable_ref().bytes(), bytes_in(tensor));
  }
  return contents;
}

}  // namespace lacuna::detail
