#include "interop/src/import/message.hpp"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <climits>
#include <cstring>

#include "core/src/walk.hpp"
#include "lacuna/autodiff/elementwise.hpp"

namespace lacuna::interop::importing {
namespace {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

// It stops at a fault, which parsing then reports.
std::int64_t count_fields(CodedInputStream& input, std::span<const int> path) {
  const std::uint32_t wanted = WireFormatLite::MakeTag(path[0], WireFormatLite::WIRETYPE_LENGTH_DELIMITED);
  std::int64_t count = 0;
  while (const std::uint32_t tag = input.ReadTag()) {
    if (tag == wanted && path.size() > 1) {
      const CodedInputStream::Limit outer = input.ReadLengthAndPushLimit();
      count += count_fields(input, path.subspan(1));
      if (!input.CheckEntireMessageConsumedAndPopLimit(outer)) break;
    } else {
      if (!WireFormatLite::SkipField(&input, tag)) break;
      if (tag == wanted) ++count;
    }
  }
  return count;
}

}  // namespace

void read_message(const std::filesystem::path& path, const Limits& limits, std::string_view kind,
                  std::initializer_list<int> node_fields, google::protobuf::MessageLite& message) {
  std::error_code unreadable;
  if (std::filesystem::file_size(path, unreadable) > INT_MAX && !unreadable)
    fail("it is not {}: protobuf files are smaller than 2 GiB", kind);
  const std::string bytes = read_whole_file(path, limits);
  CodedInputStream input(reinterpret_cast<const std::uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
  Budget(limits).require_items(count_fields(input, node_fields), "nodes");
  if (!message.ParseFromString(bytes)) fail("the file is truncated, or is not {}", kind);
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
  const Source source{[&](void* destination, std::uint64_t count) {
                        std::memcpy(destination, bytes.data(), count);
                        bytes.remove_prefix(count);
                      },
                      bytes.size()};
  return read_elements(source, stored_type_of(dtype), std::endian::little, shape, budget);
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
