#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

#include <lacuna/interop/numpy.hpp>
#include <lacuna/interop/png.hpp>

using namespace lacuna;

TEST_CASE("the installed component writes and reads files") {
  const std::filesystem::path folder = std::filesystem::temp_directory_path();
  const Tensor image = Tensor::from<std::uint8_t>({0, 85, 170, 255}, {2, 2});
  interop::save_npz(folder / "image.npz", {{"image", image}});
  CHECK(interop::load_npz(folder / "image.npz").at("image").to_vector<double>() == image.to_vector<double>());
  interop::save_png(folder / "image.png", image);
  CHECK(std::filesystem::file_size(folder / "image.png") > 0);
}
