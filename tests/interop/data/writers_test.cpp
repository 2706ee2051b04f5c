#include <stb_image.h>

#include "lacuna/interop/png.hpp"
#include "lacuna/interop/tensorboard.hpp"
#include "tests/interop/data/files.hpp"

namespace lacuna::test {
namespace {

using namespace std::string_literals;

Tensor through_png(const Tensor& image) {
  const ScratchFile file;
  interop::save_png(file, image);
  int width = 0;
  int height = 0;
  int channels = 0;
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> pixels(
      stbi_load(std::filesystem::path(file).c_str(), &width, &height, &channels, 0), stbi_image_free);
  REQUIRE(pixels != nullptr);
  return Tensor::copy_of(TensorView(pixels.get(), {height, width, channels}));
}

TEST_CASE("png: bytes come back in any layout and with one to four channels") {
  for (int channels = 1; channels <= 4; ++channels) {
    const Tensor image = counting({channels, 2, 5}, DType::u8).permute({1, 2, 0});
    CHECK(same_bits(through_png(image), image));
  }
}

TEST_CASE("png: levels run from 0 to 1") {
  CHECK(entries(through_png(tensor_of({-1, 0, 0.5, 1, 7, NAN}, {2, 3}))) == Entries{0, 0, 128, 255, 255, 0});
  CHECK(entries(through_png(counting({1, 2}, DType::boolean))) == Entries{0, 255});
}

TEST_CASE("png: what is not an image is refused") {
  CHECK_FAILS("but this is [4]", through_png(Tensor::zeros({4})));
  CHECK_FAILS("but this is [3, 8, 8]", through_png(Tensor::zeros({3, 8, 8})));
  CHECK_FAILS("but this is [0, 2]", through_png(Tensor::zeros({0, 2})));
  CHECK_FAILS("cast to u8", through_png(counting({2, 2})));
  CHECK_FAILS("over the limit", through_png(Tensor::zeros({}).broadcast_to({20000, 20000})));
}

// From a table, where the writer goes bit by bit.
std::uint32_t masked_crc(std::string_view bytes) {
  constexpr std::uint32_t of_bit[] = {0xF26B8303, 0xE13B70F7, 0xC79A971F, 0x8AD958CF,
                                      0x105EC76F, 0x20BD8EDE, 0x417B1DBC, 0x82F63B78};
  std::uint32_t crc = 0xFFFFFFFF;
  for (const char byte : bytes) {
    const std::uint32_t low = crc ^ static_cast<std::uint8_t>(byte);
    crc >>= 8;
    for (int bit = 0; bit < 8; ++bit) crc ^= (low >> bit & 1) * of_bit[bit];
  }
  return (~crc >> 15 | ~crc << 17) + 0xA282EAD8;
}

// The events of a log, without the nine bytes of time that end each.
std::vector<std::string> events_in(const std::filesystem::path& path) {
  std::vector<std::string> events;
  for (std::string rest = detail::read_file(path); !rest.empty();) {
    const std::size_t size = static_cast<std::uint8_t>(rest[0]);
    const std::string length = bytes_of<std::uint64_t>(size);
    const std::string data = rest.substr(12, size);
    REQUIRE(rest.starts_with(
        fmt::format("{}{}{}{}", length, bytes_of(masked_crc(length)), data, bytes_of(masked_crc(data)))));
    events.push_back(data.substr(0, size - 9));
    rest.erase(0, size + 16);
  }
  return events;
}

TEST_CASE("tensorboard: each point is a checksummed record, on disk at once") {
  REQUIRE(masked_crc("123456789") == 0xC78AB0E5);
  const ScratchFolder folder;
  const interop::TensorBoardWriter log(folder / "runs/first");
  log.add_scalar("loss", 0.5, 300);
  CHECK(log.path().filename().string().starts_with("events.out.tfevents."));
  const std::vector<std::string> events = events_in(log.path());
  REQUIRE(events.size() == 2);
  CHECK(events[0] == "\x1A\rbrain.Event:2");
  CHECK(events[1] == "\x10\xAC\x02\x2A\x0D\x0A\x0B\x0A\x04loss\x15"s + bytes_of(0.5F));
}

TEST_CASE("tensorboard: a second log leaves the first alone, and a bad folder is an error") {
  const ScratchFolder folder;
  CHECK(interop::TensorBoardWriter(folder.path()).path() != interop::TensorBoardWriter(folder.path()).path());
  const ScratchFile file;
  CHECK_FAILS("cannot make the folder", interop::TensorBoardWriter(std::filesystem::path(file)));
}

}  // namespace
}  // namespace lacuna::test
