#include "lacuna/autodiff/spatial.hpp"

#include "tests/op_table/row.hpp"

namespace lacuna::op_table {
namespace {

Input weights(const Shape& shape) { return real(shape).plain().fixed(); }

// Its height and width are open in a Graph too.
Input images() { return real({3, 2, 4, 5}).free({0, 2, 3}); }

Row convolution_row(const std::string& name, const Shape& weight, const ConvOptions& options) {
  return {"conv2d, " + name, {images(), weights(weight), weights({weight[0]})}, both([=](const auto& x) {
            return conv2d(x[0], x.plain(1), x.plain(2), options);
          })};
}

Row transposed_row(const std::string& name, const Shape& weight, const ConvTransposeOptions& options) {
  return {"conv_transpose2d, " + name,
          {real({4, 2, 2, 3}).free({0, 2, 3}), weights(weight), weights({weight[1] * options.groups})},
          both([=](const auto& x) { return conv_transpose2d(x[0], x.plain(1), x.plain(2), options); })};
}

Row pool_row(const std::string& name, const PerAxis& window, const PoolOptions& options) {
  return {"pool2d, " + name, {images()}, both([=](const auto& x) {
            return Results{max_pool2d(x[0], window, options), avg_pool2d(x[0], window, options)};
          })};
}

Input volumes() { return real({1, 2, 4, 2, 3}).free({0, 2, 3, 4}); }

Row convolution3d_row(const std::string& name, const ConvOptions& options) {
  const ConvTransposeOptions back{options.stride,     options.padding, options.dilation, options.groups, 0,
                                  options.valid_where};
  return {
      "conv3d, " + name, {volumes(), weights({2, 2 / options.groups, 3, 1, 2}), weights({2})}, both([=](const auto& x) {
        return Results{conv3d(x[0], x.plain(1), x.plain(2), options),
                       conv_transpose3d(x[0], x.plain(1), x.plain(2), back)};
      })};
}

Row pool3d_row(const std::string& name, const PoolOptions& options) {
  return {"pool3d, " + name, {volumes()}, both([=](const auto& x) {
            return Results{max_pool3d(x[0], {3, 2, 2}, options), avg_pool3d(x[0], {3, 2, 2}, options)};
          })};
}

Row upsampling_row(const std::string& name, UpsampleOptions options) {
  return {"upsample, " + name, {real({4, 2, 3}).free({0, 1, 2})}, both([=](const auto& x) {
            return Results{upsample2d(x[0], {2, 3}, options), upsample1d(x[0], 2, options)};
          })};
}

const Rows rows({
    convolution_row("padded", {2, 2, 3, 2}, {.padding = {1, 0, 2, 1}}),
    convolution_row("same", {1, 2, 3, 3}, {.stride = 2, .padding = Padding::same, .valid_where = ValidWhere::any}),
    convolution_row("depthwise", {4, 1, 2, 2},
                    {.stride = {1, 3}, .dilation = {2, 1}, .groups = 2, .valid_where = ValidWhere::all}),
    convolution_row("fits", {2, 1, 3, 2},
                    {.stride = 2, .padding = Padding::same, .groups = 2, .valid_where = ValidWhere::fits}),
    {"conv2d, bias alone",
     {images().constant(), weights({1, 2, 2, 2}).constant(), weights({1})},
     both([](const auto& x) { return conv2d(x[0], x.plain(1), x.plain(2)); })},
    {"conv1d", {real({3, 2, 6}), weights({2, 2, 3})}, both([](const auto& x) {
       return Results{conv1d(x[0], x.plain(1), {}, {.padding = {2, 0}}),
                      conv_transpose1d(x[0], x.plain(1), {}, {.stride = 2})};
     })},
    transposed_row("padded", {2, 1, 3, 2}, {.stride = 2, .padding = {1, 0}, .output_padding = 1}),
    transposed_row("same", {2, 1, 2, 3},
                   {.stride = {1, 2}, .padding = Padding::same, .groups = 2, .valid_where = ValidWhere::any}),
    transposed_row("fits", {2, 1, 3, 2}, {.stride = 2, .padding = {1, 0}, .valid_where = ValidWhere::fits}),

    pool_row("plain", 2, {}),
    pool_row("same", {2, 3}, {.stride = {1, 2}, .padding = Padding::same_lower, .valid_where = ValidWhere::all}),
    pool_row("overhanging", {3, 2},
             {.stride = 2,
              .padding = 1,
              .dilation = {1, 2},
              .ceil_mode = true,
              .count_padding = true,
              .valid_where = ValidWhere::any}),
    pool_row("fits, same", {3, 2},
             {.stride = 2, .padding = Padding::same_lower, .count_padding = true, .valid_where = ValidWhere::fits}),
    pool_row("fits, overhanging", {3, 2},
             {.stride = 2, .padding = {1, 0}, .dilation = {1, 2}, .ceil_mode = true, .valid_where = ValidWhere::fits}),
    {"pool1d", {real({3, 7})}, both([](const auto& x) {
       return Results{max_pool1d(x[0], 3, {.stride = 2}), avg_pool1d(x[0], 2)};
     })},
    convolution3d_row("padded", {.padding = {1, 0, 1, 2, 0, 0}, .dilation = {2, 1, 1}, .valid_where = ValidWhere::any}),
    convolution3d_row("fits",
                      {.stride = {2, 1, 1}, .padding = Padding::same, .groups = 2, .valid_where = ValidWhere::fits}),
    pool3d_row("overhanging", {.stride = 2, .padding = {1, 0, 1}, .ceil_mode = true, .count_padding = true}),
    pool3d_row("fits", {.stride = 2, .padding = Padding::same_lower, .valid_where = ValidWhere::fits}),
    upsampling_row("nearest", {}),
    upsampling_row("linear", {.interpolation = Interpolation::linear}),

    {"insert_spatial", {images(), real({2, 2, 2}).free({1})}, both([](const auto& x) {
       return insert_spatial(x[1], x[0], 1, 2);
     })},
    {"fill_spatial_border", {images(), weights({})}, both([](const auto& x) {
       return fill_spatial_border(x[0], 1, 0, 0, 2, x.plain(1));
     })},
    {"copy_block",
     {images(), real({2, 3, 3}).fixed()},
     both([](const auto& x) {
       return copy_block(x[0], {0, 1, 1, 2}, x[1], {1, 0, 1}, 3, 2);
     }),
     {.refuses_empty = true}},
});

}  // namespace
}  // namespace lacuna::op_table
