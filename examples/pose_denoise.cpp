// Learns to take jitter and dropouts out of a pose clip that has gaps of its own, from losses on position, velocity
// and limb length. It draws frames that it never trained on: damaged, denoised, and as they were.

#include <CLI/CLI.hpp>
#include <cmath>
#include <lacuna/interop/png.hpp>
#include <lacuna/interop/pose.hpp>
#include <lacuna/lacuna.hpp>

using namespace lacuna;

namespace {

constexpr double jitter = 0.05;  // In standard deviations of the coordinates.
constexpr double dropouts = 0.1;

struct Settings {
  std::string input;
  std::string output = "pose_denoise.png";
  std::int64_t steps = 400;
  std::uint64_t seed = 0;
};

struct Clip {
  Masked points;  // [frames, people, points, coordinates]
  Var limbs;      // [limbs, 2]
};

// A stick figure that waves its limbs, with NaN wherever a point was lost.
Clip make_sample_clip(Rng& rng) {
  constexpr int frames = 200;
  constexpr struct {
    int from;
    double length, rest, swing;
  } bones[] = {{0, 50, -1.57, 0.1}, {1, 18, -1.57, 0.3}, {1, 30, 0.3, 0.8}, {3, 28, -0.5, 1.0}, {1, 30, 2.8, 0.8},
               {5, 28, 3.6, 1.0},   {0, 38, 1.2, 0.4},   {7, 38, 1.5, 0.4}, {0, 38, 1.9, 0.4},  {9, 38, 1.7, 0.4}};
  const Var time = cast(arange(frames), DType::f32);
  std::vector<Var> joints{zeros({frames, 2})};
  std::vector<std::int64_t> limbs;
  for (const auto& bone : bones) {
    const Var heading = bone.rest + bone.swing * sin(time * uniform(rng, {1}, {.low = 0.08, .high = 0.2}));
    limbs.insert(limbs.end(), {bone.from, std::ssize(joints)});
    joints.push_back(joints[bone.from] + bone.length * stack({cos(heading), sin(heading)}, 1));
  }
  const Var points = unsqueeze(stack(joints, 1), 1);
  const Var lost = bernoulli(rng, {frames, 1, joints.size(), 1}, 0.03);
  return {mask_nan(where(lost, NAN, points)), Tensor::from(limbs, {std::size(bones), 2})};
}

Clip load_clip(const std::string& path) {
  const interop::Pose pose = interop::load_pose(path);
  return {pose.points, pose.limbs};
}

Masked damage(const Masked& points, Rng& rng) {
  const Shape& shape = points.shape();
  const Var kept = bernoulli(rng, {shape[0], shape[1], shape[2], 1}, 1 - dropouts);
  return mask(points + normal(rng, shape, {.stddev = jitter}), kept);
}

// Treats each coordinate as a track through time, and corrects its moving average. One small network serves them all,
// so a few seconds of video are enough to learn from.
struct Denoiser {
  static constexpr int width = 16;
  nn::AvgPool1d average{5, {.stride = 1, .padding = 2, .valid_where = ValidWhere::any}};
  nn::Sequential correct;

  explicit Denoiser(const nn::Scope& scope)
      : correct{nn::Conv1d(scope / 0, 3, width, 7, {.padding = 3}), nn::Activation::relu,
                nn::Conv1d(scope / 2, width, width, 3, {.padding = 1}), nn::Activation::relu,
                nn::Conv1d(scope / 4, width, 1, 1)} {}

  Masked operator()(const Masked& points) const {
    const Masked tracks = unsqueeze(transpose(flatten(points, 1)), 1);  // [tracks, 1, frames]
    const Masked smooth = average(tracks);
    const Var features = concat({((tracks - smooth) / jitter).zero_filled(),
                                 ((smooth - average(smooth)) / jitter).zero_filled(), cast(tracks.valid(), DType::f32)},
                                1);
    return reshape(transpose(squeeze(smooth + jitter * correct(features), 1)), points.shape());
  }
};

Masked velocity(const Masked& points) { return points(Slice{1}) - points(Slice{0, -1}); }

// The first or the second end of each limb, [..., limbs, coordinates].
Masked limb_ends(const Masked& points, const Var& limbs, int end) { return take(points, limbs(ellipsis, end), -2); }

Masked limb_lengths(const Masked& points, const Var& limbs) {
  return euclidean_distance(limb_ends(points, limbs, 0), limb_ends(points, limbs, 1), -1);
}

// Mean squared errors. Each counts only where all that it needs is valid: both frames, or both ends of a limb.
struct Errors {
  Var position, motion, length;

  Errors(const Masked& estimate, const Masked& truth, const Var& limbs)
      : position(nn::mse_loss(estimate, truth)),
        motion(nn::mse_loss(velocity(estimate), velocity(truth))),
        length(nn::mse_loss(limb_lengths(estimate, limbs), limb_lengths(truth, limbs))) {}

  void print(std::string_view label) const {
    fmt::print("{} RMSE: position {:.4f}, velocity {:.4f}, limb length {:.4f}\n", label, sqrt(position).item(),
               sqrt(motion).item(), sqrt(length).item());
  }
};

// Frames side by side, each scaled so that the same frame of `reference` fills its square.
Var draw(const Masked& points, const Masked& reference, const Var& limbs) {
  constexpr int side = 240;
  const Slice xy{0, 2};
  const Masked low = min(reference(ellipsis, xy), {1, 2}, {.keep_dims = true});
  const Masked high = max(reference(ellipsis, xy), {1, 2}, {.keep_dims = true});
  const Masked pixels =
      side * (0.5 + 0.8 * (points(ellipsis, xy) - (low + high) / 2) / max(high - low, -1, {.keep_dims = true}));

  const Var along = reshape(cast(arange(side), DType::f32) / side, {-1, 1, 1});
  const Masked lines =
      unsqueeze(limb_ends(pixels, limbs, 0), 2) * (1 - along) + unsqueeze(limb_ends(pixels, limbs, 1), 2) * along;
  const Masked dots = cast(clip(concat({pixels, flatten(lines, 2, 3)}, 2), 0, side - 1), DType::i64);
  const std::int64_t frames = points.shape()[0];
  const Masked x = dots(ellipsis, 0) + reshape(arange(frames) * side, {-1, 1, 1});
  // A hidden index writes nothing, so a limb with a lost end is not drawn.
  const Masked canvas =
      scatter(ones({side * frames * side}), flatten(dots(ellipsis, 1) * (frames * side) + x), zeros({1}), 0);
  return reshape(canvas.fill(1), {side, -1});
}

void denoise(const Settings& settings) {
  Rng rng(settings.seed);
  const Clip clip = settings.input.empty() ? make_sample_clip(rng) : load_clip(settings.input);
  const std::int64_t frames = clip.points.shape()[0];
  fmt::print("points {}, {:.1f}% hidden\n", clip.points.shape(),
             100 - 100 * mean(cast(clip.points.valid(), DType::f64)).item());
  if (frames < 8 || clip.points.shape()[-1] < 2) throw Error("the clip needs at least 8 frames and 2 coordinates");

  const Masked centred = clip.points - mean(clip.points, {0, 1, 2});
  const Masked points = centred / stddev(centred);
  const std::int64_t training_frames = frames * 3 / 4;
  const std::int64_t window = std::min<std::int64_t>(training_frames, 24);

  nn::ParameterStore store({.seed = settings.seed});
  const Denoiser model(store.root());
  nn::Adam adam(store.parameters(),
                {.learning_rate = 1e-2, .schedule = nn::cosine_decay(settings.steps), .clip = {.norm = 1}});
  for (std::int64_t step = 1; step <= settings.steps; ++step) {
    const Masked truth = take(points, random_integers(rng, {1}, 0, training_frames - window + 1) + arange(window));
    const Errors errors(model(damage(truth, rng)), truth, clip.limbs);
    adam.step(backward((errors.position + errors.motion + errors.length) / (jitter * jitter)));
    if (step % 100 == 0) errors.print(fmt::format("step {}", step));
  }

  const Masked truth = points(Slice{training_frames});
  if (count(truth).item() == 0) throw Error("the last quarter of the clip, which is held out, has no valid points");
  const Masked damaged = damage(truth, rng);
  const Masked denoised = model(damaged);
  const Slice shown{0, std::nullopt, (truth.shape()[0] + 4) / 5};
  const auto strip = [&](const Masked& version) { return draw(version(shown), truth(shown), clip.limbs); };
  interop::save_png(settings.output, concat({strip(damaged), strip(denoised), strip(truth)}).value());
  fmt::print("wrote {}: held-out frames damaged, denoised and as they were\n", settings.output);
  // Both are scored on the same points, those that the damage left.
  Errors(damaged, truth, clip.limbs).print("damaged");
  Errors(mask(denoised, damaged.valid()), truth, clip.limbs).print("denoised");
}

}  // namespace

int main(int argc, char** argv) try {
  Settings settings;
  CLI::App app("Trains a denoiser on a pose clip with gaps, and draws held-out frames before and after.");
  app.add_option("FILE", settings.input, "A .pose file. Without one, it makes up a stick figure");
  app.add_option("--output", settings.output, "The PNG to write")->capture_default_str();
  app.add_option("--steps", settings.steps, "Steps of training")->check(CLI::PositiveNumber)->capture_default_str();
  app.add_option("--seed", settings.seed, "Seeds the weights, the damage and the stick figure");
  CLI11_PARSE(app, argc, argv);
  denoise(settings);
} catch (const std::exception& error) {
  fmt::print(stderr, "pose_denoise: {}\n", error.what());
  return 1;
}
