#include "lacuna/core/safetensors.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "core/src/dispatch.hpp"
#include "core/src/files.hpp"
#include "core/src/half_floats.hpp"
#include "core/src/json.hpp"
#include "core/src/parallel.hpp"
#include "core/src/pool.hpp"

namespace lacuna {
namespace {

using detail::fail;
using detail::Json;

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr std::uint64_t max_header_bytes = 100'000'000;
constexpr std::string_view metadata_key = "__metadata__";

struct Encoding {
  std::string_view name;
  DType dtype;
  float (*widen)(std::uint16_t) = nullptr;

  int stored_size() const { return widen != nullptr ? 2 : size_of(dtype); }
};

constexpr Encoding encodings[] = {
    {"F32", DType::f32},
    {"F64", DType::f64},
    {"I32", DType::i32},
    {"I64", DType::i64},
    {"U8", DType::u8},
    {"BOOL", DType::boolean},
    {"F16", DType::f32, detail::from_f16},
    {"BF16", DType::f32, detail::from_bf16},
};
static_assert(detail::has_every_dtype(encodings));

struct Entry {
  std::string name;
  const Encoding* encoding;
  Shape shape;
  std::int64_t begin;
  std::int64_t end;
};

Dims integers_of(const Json& list) {
  Dims values;
  for (const Json& value : list.list()) values.push_back(value.integer());
  return values;
}

Entry parse_entry(const std::string& name, const Json& fields) {
  const std::string& dtype = fields.at("dtype").text();
  const Encoding* encoding = std::ranges::find(encodings, dtype, &Encoding::name);
  if (encoding == std::end(encodings)) {
    fail("the dtype {} is not one of F32, F64, F16, BF16, I32, I64, U8 and BOOL", dtype);
  }
  const Shape shape = integers_of(fields.at("shape"));
  const Dims offsets = integers_of(fields.at("data_offsets"));
  const std::int64_t bytes = shape.size() * encoding->stored_size();
  if (offsets.size() != 2 || offsets[0] < 0 || offsets[1] < offsets[0] || offsets[1] - offsets[0] != bytes) {
    fail("the offsets {} do not span the {} bytes of {}{}", detail::list_text(offsets), bytes, dtype, shape);
  }
  return {name, encoding, shape, offsets[0], offsets[1]};
}

// The entries in the order of their data.
std::vector<Entry> parse_header(const std::string& text, Metadata& metadata) {
  const Json header = detail::parse_shallow_json("the header", text);
  if (!header.is_object()) fail("the header is not a JSON object");
  std::vector<Entry> entries;
  for (const auto& item : header.members()) {
    if (item.first != metadata_key) {
      const auto subject = [&] { return fmt::format("tensor \"{}\"", item.first); };
      entries.push_back(detail::with_context(subject, [&] {
        return detail::with_json_errors("its entry", [&] { return parse_entry(item.first, item.second); });
      }));
    } else if (!item.second.is_null()) {
      for (const auto& [key, value] : item.second.members()) metadata.emplace(key, value.text());
    }
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
  return entries;
}

void require_tiling(const std::vector<Entry>& entries, std::int64_t data_bytes) {
  std::int64_t covered = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != covered) {
      fail("tensor \"{}\" starts at offset {}, but the data before it ends at {}", entry.name, entry.begin, covered);
    }
    covered = entry.end;
  }
  if (covered > data_bytes) fail("the file is truncated: it has {} of {} bytes of data", data_bytes, covered);
  if (covered < data_bytes) fail("{} bytes follow the last tensor", data_bytes - covered);
}

Tensor read_tensor(detail::InputFile& file, const Entry& entry) {
  Tensor tensor = Tensor::empty(entry.shape, entry.encoding->dtype);
  const TensorRef elements = tensor.mutable_ref();
  if (entry.encoding->widen != nullptr) {
    const detail::Scratch<std::uint16_t> halves(tensor.size());
    file.read(halves.data(), entry.end - entry.begin);
    std::transform(halves.data(), halves.data() + tensor.size(), elements.data<float>(), entry.encoding->widen);
    return tensor;
  }
  file.read(elements.bytes(), entry.end - entry.begin);
  if (tensor.dtype() == DType::boolean) {
    // Kernels rely on a boolean being 0 or 1.
    for (std::byte& flag : std::span(elements.bytes(), tensor.size())) flag = std::min(flag, std::byte{1});
  }
  return tensor;
}

Safetensors read(const std::filesystem::path& path) {
  detail::InputFile file(path);
  std::uint64_t header_bytes = 0;
  file.read(&header_bytes, sizeof header_bytes);
  const std::uint64_t rest = file.size() - sizeof header_bytes;
  if (header_bytes > max_header_bytes) {
    fail("not a safetensors file: its header would have {} bytes, and the limit is {}", header_bytes, max_header_bytes);
  }
  if (header_bytes > rest) fail("the file is truncated: it has {} of {} bytes of header", rest, header_bytes);
  std::string text(header_bytes, '\0');
  file.read(text.data(), header_bytes);

  Safetensors contents;
  const auto entries = detail::with_json_errors("the header", [&] { return parse_header(text, contents.metadata); });
  require_tiling(entries, static_cast<std::int64_t>(rest - header_bytes));
  for (const Entry& entry : entries) contents.tensors.emplace(entry.name, read_tensor(file, entry));
  return contents;
}

void write(const std::filesystem::path& path, const NamedTensors& tensors, const Metadata& metadata) {
  if (tensors.contains(metadata_key)) fail("the format keeps the name \"{}\" for itself", metadata_key);
  // With the widest elements first and the header padded, a reader that maps the file finds every tensor aligned.
  std::vector<const NamedTensors::value_type*> ordered;
  for (const auto& named : tensors) ordered.push_back(&named);
  std::ranges::stable_sort(ordered, std::greater{}, [](const auto* named) { return size_of(named->second.dtype()); });

  Json header = Json::object();
  for (const auto& [key, value] : metadata) header[std::string(metadata_key)][key] = value;
  std::int64_t offset = 0;
  for (const auto* named : ordered) {
    const auto& [name, tensor] = *named;
    const std::int64_t end = offset + tensor.size() * size_of(tensor.dtype());
    header[name] = {{"dtype", std::ranges::find(encodings, tensor.dtype(), &Encoding::dtype)->name},
                    {"shape", Json::array(tensor.shape().dims())},
                    {"data_offsets", Json::array(std::array{offset, end})}};
    offset = end;
  }
  std::string text = detail::with_json_errors("a name or the metadata", [&] { return header.dump(); });
  const std::uint64_t header_bytes = detail::round_up(std::ssize(text), 8);
  if (header_bytes > max_header_bytes) {
    fail("the header would have {} bytes, and the format's limit is {}", header_bytes, max_header_bytes);
  }
  text.resize(header_bytes, ' ');

  detail::AtomicFile file(path);
  file.write(&header_bytes, sizeof header_bytes);
  file.write(text);
  for (const auto* named : ordered) {
    const Tensor packed = named->second.contiguous();
    file.write(packed.view().bytes(), packed.size() * size_of(packed.dtype()));
  }
  file.commit();
}

}  // namespace

Safetensors load_safetensors(const std::filesystem::path& path) {
  return detail::with_context([&] { return "loading " + path.string(); }, [&] { return read(path); });
}

void save_safetensors(const std::filesystem::path& path, const NamedTensors& tensors, const Metadata& metadata) {
  detail::with_context([&] { return "saving " + path.string(); }, [&] { write(path, tensors, metadata); });
}

}  // namespace lacuna
