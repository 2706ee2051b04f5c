#include "interop/src/numpy/npy.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "core/src/files.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/interop/numpy.hpp"

namespace lacuna::interop {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
// Only the names of a structured type's fields can make a header longer.
constexpr std::uint32_t max_header_bytes = 65535;

// Reads the Python literal `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`, with keys in any order.
class HeaderParser {
 public:
  struct Fields {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<Dims> shape;
  };

  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Fields parse() {
    Fields fields;
    expect("{");
    items_until("}", [&] {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        if (accept("[")) fail("a structured array is not a tensor; save each of its fields as an array");
        fields.descr = string();
      } else if (key == "fortran_order") {
        fields.fortran_order = accept("True");
        if (!*fields.fortran_order) expect("False");
      } else if (key == "shape") {
        fields.shape.emplace();
        expect("(");
        items_until(")", [&] { fields.shape->push_back(extent()); });
      } else {
        fail("the header has the unknown key {}", quote(key));
      }
    });
    if (!fields.descr || !fields.fortran_order || !fields.shape) fail("the header lacks descr, fortran_order or shape");
    return fields;
  }

 private:
  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  [[noreturn]] void refuse(std::string_view wanted) const {
    fail("the header has {} where {} should be", quote(rest_), wanted);
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse(quote(token));
  }

  template <class ReadItem> void items_until(std::string_view end, const ReadItem& read_item) {
    while (!accept(end)) {
      read_item();
      if (!accept(",")) return expect(end);
    }
  }

  std::string_view string() {
    const std::string_view mark = accept("'") ? "'" : accept("\"") ? "\"" : "";
    if (mark.empty()) refuse("a string");
    const std::string_view text = rest_.substr(0, rest_.find(mark));
    rest_.remove_prefix(text.size());
    expect(mark);
    return text;
  }

  std::int64_t extent() {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc() || value < 0) refuse("an extent");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // As Python 2 wrote integers.
    return value;
  }

  std::string_view rest_;
};

const StoredType& type_of(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code.starts_with('O')) fail("an array of objects is a pickle, which is never read; save an array of numbers");
  const StoredType* type = find_stored_type(code);
  if (type == nullptr) fail("the type {} is not a boolean, an integer or a float of up to 64 bits", quote(descr));
  return *type;
}

}  // namespace

Tensor read_npy(const Source& source, Budget& budget) {
  std::string start(magic.size() + 2, '\0');
  source.read(start.data(), start.size());
  if (start.starts_with("PK")) fail("this is a zip archive; use load_npz");
  if (!start.starts_with(magic)) fail("not a NumPy array: it starts with {}", quote(start));
  const int version = static_cast<std::uint8_t>(start[magic.size()]);
  if (version < 1 || version > 3) fail("the format's version is {}, not 1, 2 or 3", version);

  const std::uint64_t length_bytes = version == 1 ? 2 : 4;
  std::uint32_t header_bytes = 0;
  source.read(&header_bytes, length_bytes);
  if (header_bytes > max_header_bytes) {
    fail("a header of {} bytes is over the {} that an array of numbers can need", header_bytes, max_header_bytes);
  }
  std::string text(header_bytes, '\0');
  source.read(text.data(), text.size());
  auto [descr, fortran_order, extents] = HeaderParser(text).parse();

  const StoredType& type = type_of(*descr);
  if (*fortran_order) std::reverse(extents->begin(), extents->end());
  const Shape shape(*extents);
  const Source rest{source.read,
                    source.capacity - std::min(source.capacity, start.size() + length_bytes + header_bytes)};
  Tensor tensor =
      read_elements(rest, type, descr->starts_with('>') ? std::endian::big : std::endian::little, shape, budget);
  if (const std::uint64_t extra = rest.capacity - shape.size() * type.size; extra > 0)
    fail("{} bytes follow the array", extra);
  if (!*fortran_order) return tensor;
  Dims axes = detail::axis_range(shape.rank());
  std::reverse(axes.begin(), axes.end());
  return tensor.permute(axes).contiguous();
}

std::string npy_header(const Tensor& tensor) {
  const StoredType& type = stored_type_of(tensor.dtype());
  std::string text =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", type.size == 1 ? '|' : '<',
                  type.code, fmt::join(tensor.shape().dims(), ", "), tensor.rank() == 1 ? "," : "");
  // Spaces and a line end bring the elements to a multiple of 64 bytes.
  const std::size_t prefix_bytes = magic.size() + 4;
  text.append(63 - (prefix_bytes + text.size()) % 64, ' ') += '\n';
  return std::string(magic) +
         std::string{1, 0, static_cast<char>(text.size() % 256), static_cast<char>(text.size() / 256)} + text;
}

Tensor load_npy(const std::filesystem::path& path, const Limits& limits) {
  return with_path("loading", path, [&] {
    detail::InputFile file(path);
    Budget budget(limits);
    return read_npy({[&](void* destination, std::uint64_t bytes) { file.read(destination, bytes); }, file.size()},
                    budget);
  });
}

void save_npy(const std::filesystem::path& path, const Tensor& tensor) {
  with_path("saving", path, [&] {
    const Tensor packed = tensor.contiguous();
    detail::AtomicFile file(path);
    file.write(npy_header(packed));
    file.write(packed.view().bytes(), packed.size() * size_of(packed.dtype()));
    file.commit();
  });
}

}  // namespace lacuna::interop
