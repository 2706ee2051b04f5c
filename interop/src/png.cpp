#include "lacuna/interop/png.hpp"

#include <stb_image_write.h>

#include <algorithm>

#include "core/src/dispatch.hpp"
#include "core/src/files.hpp"
#include "interop/src/reading.hpp"

namespace lacuna::interop {
namespace {

// stb counts in ints, and its buffers grow to a few times the size of the image.
constexpr std::int64_t max_samples = std::int64_t{1} << 28;

std::vector<std::uint8_t> samples_of(const Tensor& image) {
  if (image.dtype() == DType::u8) return image.to_vector<std::uint8_t>();
  if (is_integer(image.dtype()))
    fail("the range of {} pixels is unknown; cast to u8, or to f32 in [0, 1]", image.dtype());
  std::vector<std::uint8_t> samples(image.size());
  std::ranges::transform(image.to_vector<float>(), samples.begin(),
                         [](float level) { return detail::convert<std::uint8_t>(std::round(level * 255)); });
  return samples;
}

std::string encode(const Tensor& image) {
  const Shape& shape = image.shape();
  const std::int64_t channels = image.rank() == 3 ? shape[2] : 1;
  if ((image.rank() != 2 && image.rank() != 3) || channels > 4 || image.size() == 0) {
    fail("an image is [height, width] or [height, width, 1 to 4 channels] and not empty, but this is {}", shape);
  }
  if (image.size() > max_samples) fail("the image {} is over the limit of {} values", shape, max_samples);

  std::string encoded;
  const auto append = [](void* text, void* bytes, int count) {
    static_cast<std::string*>(text)->append(static_cast<const char*>(bytes), count);
  };
  if (stbi_write_png_to_func(append, &encoded, static_cast<int>(shape[1]), static_cast<int>(shape[0]),
                             static_cast<int>(channels), samples_of(image).data(), 0) == 0) {
    fail("out of memory while compressing the image {}", shape);
  }
  return encoded;
}

}  // namespace

void save_png(const std::filesystem::path& path, const Tensor& image) {
  with_path("saving", path, [&] { detail::write_file(path, encode(image)); });
}

}  // namespace lacuna::interop
