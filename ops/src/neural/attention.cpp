// Each head's queries go in blocks, so that the weights stay in the cache and are never kept: the backward pass finds
// them again. A block's weights are held transposed, with a query in each lane. Its softmax then needs no step across
// lanes, and its products are as wide as the block however narrow the head is.
#include "ops/src/neural/attention.hpp"

#include <optional>

#include "core/src/dispatch.hpp"
#include "core/src/parallel.hpp"
#include "core/src/pool.hpp"
#include "ops/src/neural/heads.hpp"
#include "ops/src/neural/softmax.hpp"
#include "ops/src/reduce/running_sums.hpp"
#include "ops/src/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/neural/attention.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/neural/row-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {
namespace {

// Two of the widest vectors keep the multipliers busy, and a causal mask wastes little of so narrow a block.
constexpr std::int64_t block_queries = 32;

// Some queries of one head.
struct Block {
  std::int64_t first;
  std::int64_t count;
  std::int64_t stride;  // The count, rounded up to whole vectors.
  std::int64_t keys;    // How many keys the last of them can see.
};

template <class T> class AttentionKernel {
 public:
  AttentionKernel(const Attention& job, const Shape& result)
      : result_(result),
        query_count_(result[-2]),
        key_count_(job.key.shape()[-2]),
        width_(job.key.shape()[-1]),
        out_width_(result[-1]),
        scale_(*job.scale.data<T>()),
        causal_(job.causal),
        queries_(job.query, result),
        keys_(job.key, result),
        values_(job.value, result) {
    if (job.visible == nullptr) return;
    mask_ = transposed_mask(*job.visible, heads_shape(result, query_count_, key_count_));
    visible_.emplace(mask_, result);
  }

  void forward(T* out) const {
    for_each_head([&](std::int64_t head, const Workspace& space) {
      const Head in = operands(head);
      for (std::int64_t first = 0; first < query_count_; first += block_queries) {
        const Block block = block_at(first);
        find_weights(in, block, space);
        mix(in.value, out_width_, space.weights.data(), block, space, out + head * query_count_ * out_width_);
      }
    });
  }

  void backward(const TensorView& upstream, const AttentionGradients& out) const {
    const Heads<T> upstreams(upstream, result_);
    const HeadGradients query(out.query, result_);
    const HeadGradients key(out.key, result_);
    const HeadGradients value(out.value, result_);
    for_each_head([&](std::int64_t head, const Workspace& space) {
      backward_head(operands(head), upstreams[head], space, query.head<T>(head), key.head<T>(head),
                    value.head<T>(head));
    });
    for (const HeadGradients* gradients : {&query, &key, &value}) gradients->sum_shared();
  }

 private:
  using V = Vec<T>;

  struct Head {
    Matrix<T> query, key, value;
    Matrix<bool> visible;  // [keys, queries], with null data if there is no mask.
  };

  // Each array has a column for each query of a block.
  struct Workspace {
    detail::Scratch<T> columns;  // [width or out]
    detail::Scratch<T> weights;  // [keys]
    detail::Scratch<T> slopes;   // [keys]: the gradient of the weights, and then of the scores.
  };

  template <class Visit> void for_each_head(const Visit& visit) const {
    const std::int64_t heads = detail::extent_product(result_, 0, result_.rank() - 2);
    const std::int64_t cost = query_count_ * key_count_ * ((width_ + out_width_) / multiply_adds_per_unit + 2) + 1000;
    detail::parallel_for(heads, cost, [&](std::int64_t begin, std::int64_t end) {
      const auto rows = [](std::int64_t count) { return detail::Scratch<T>(count * block_queries); };
      const Workspace space{rows(std::max(width_, out_width_)), rows(key_count_), rows(key_count_)};
      for (std::int64_t head = begin; head < end; ++head) visit(head, space);
    });
  }

  Head operands(std::int64_t head) const {
    return {queries_[head], keys_[head], values_[head], visible_ ? (*visible_)[head] : Matrix<bool>{nullptr, 0}};
  }

  std::int64_t keys_before(std::int64_t query) const { return causal_ ? std::min(query, key_count_) : key_count_; }

  Block block_at(std::int64_t first) const {
    const std::int64_t count = std::min(block_queries, query_count_ - first);
    return {first, count, detail::round_up(count, lanes<T>), keys_before(first + count)};
  }

  // out [keys, block] = the product of each key's row with each query's row, which are `width` long.
  static void compare(Matrix<T> by_key, Matrix<T> by_query, std::int64_t width, const Block& block,
                      const Workspace& space, T* out) {
    T* columns = space.columns.data();
    if (block.count < block.stride) std::fill_n(columns, width * block.stride, T{0});
    pack(by_query.from(block.first, 0).transposed(), width, block.count, columns, block.stride);
    gemm(Gemm<T>{block.keys, block.stride, width, by_key, {columns, block.stride}, out, block.stride});
  }

  // The block's rows of out [queries, width] = the keys' rows, mixed by `factors` [keys, block].
  static void mix(Matrix<T> by_key, std::int64_t width, const T* factors, const Block& block, const Workspace& space,
                  T* out) {
    T* columns = space.columns.data();
    gemm(Gemm<T>{width, block.stride, block.keys, by_key.transposed(), {factors, block.stride}, columns, block.stride});
    pack(Matrix<T>{columns, block.stride}.transposed(), block.count, width, out + block.first * width, width);
  }

  // out [keys, width] += the rows of the block's queries, mixed by `factors` [keys, block].
  static void add_to_keys(Matrix<T> by_query, std::int64_t width, const T* factors, const Block& block, T* out) {
    gemm(Gemm<T>{.m = block.keys,
                 .n = width,
                 .k = block.count,
                 .a = {factors, block.stride},
                 .b = by_query.from(block.first, 0),
                 .c = out,
                 .c_stride = width,
                 .accumulate = true});
  }

  // In runs, so that a long sum does not drift.
  template <class Term> static HWY_INLINE V sum_over(std::int64_t keys, const Term& term) {
    constexpr std::int64_t run = 256;
    V total = splat<V>(0);
    for (std::int64_t first = 0; first < keys; first += run) {
      V partial = splat<V>(0);
      for (std::int64_t key = first; key < std::min(first + run, keys); ++key) partial = partial + term(key);
      total = total + partial;
    }
    return total;
  }

  void find_weights(const Head& in, const Block& block, const Workspace& space) const {
    compare(in.key, in.query, width_, block, space, space.weights.data());
    for (std::int64_t at = 0; at < block.count; at += lanes<T>) {
      softmax_down(in.visible, block, at, space.weights.data() + at);
    }
  }

  // Turns the scores of one vector of queries, from column `at` of the block, into weights.
  HWY_NOINLINE void softmax_down(Matrix<bool> visible, Block block, std::int64_t at, T* scores) const {
    const V zero = splat<V>(0);
    const V unseen = splat<V>(-infinity);
    const V scale = splat<V>(scale_);
    const std::int64_t query = block.first + at;
    const std::int64_t count = std::min(lanes<T>, block.count - at);
    const std::int64_t keys = keys_before(query + count);
    const std::int64_t seen_by_all = keys_before(query + 1);

    V largest = unseen;
    for (std::int64_t key = 0; key < keys; ++key) {
      V score = load(scores + key * block.stride) * scale;
      if (key >= seen_by_all) score = first_lanes(unseen, key - query, score);
      if (visible.data != nullptr) {
        const bool* flags = visible.from(key, query).data;
        if (visible.column_stride != 0) {
          score = hn::IfThenElse(load_mask<T>(flags, count), score, unseen);
        } else if (!*flags) {
          score = unseen;
        }
      }
      largest = hn::Max(largest, score);
      store(score, scores + key * block.stride);
    }

    // A query that sees no key has a total of zero, and weights of zero.
    largest = hn::IfThenZeroElse(largest == unseen, largest);
    const V total = sum_over(keys, [&](std::int64_t key) HWY_ATTR {
      const V share = exp_of_negative(below(load(scores + key * block.stride), largest));
      store(share, scores + key * block.stride);
      return share;
    });
    const V factor = hn::IfThenZeroElse(total == zero, splat<V>(1) / total);
    for (std::int64_t key = 0; key < keys; ++key) {
      store(load(scores + key * block.stride) * factor, scores + key * block.stride);
    }
    for (std::int64_t key = keys; key < block.keys; ++key) store(zero, scores + key * block.stride);
  }

  // Turns the gradient of a block's weights into that of its unscaled scores.
  HWY_NOINLINE void softmax_down_backward(Block block, const T* weights, T* slopes) const {
    const V scale = splat<V>(scale_);
    for (std::int64_t at = 0; at < block.count; at += lanes<T>, weights += lanes<T>, slopes += lanes<T>) {
      const V mean = sum_over(block.keys, [&](std::int64_t key) HWY_ATTR {
        return load(weights + key * block.stride) * load(slopes + key * block.stride);
      });
      const V dominant = splat<V>(dominant_share);
      V heaviest = splat<V>(0);
      const V others = sum_over(block.keys, [&](std::int64_t key) HWY_ATTR {
        const V weight = load(weights + key * block.stride);
        const V own =
            hn::IfThenZeroElse(weight > dominant, weight * scale * (load(slopes + key * block.stride) - mean));
        store(own, slopes + key * block.stride);
        heaviest = hn::IfThenElse(weight > dominant, weight, heaviest);
        return own;
      });
      if (hn::AllFalse(Tag<T>(), heaviest > dominant)) continue;
      for (std::int64_t row = 0; row < block.keys * block.stride; row += block.stride) {
        store(hn::IfThenElse(load(weights + row) > dominant, splat<V>(0) - others, load(slopes + row)), slopes + row);
      }
    }
  }

  void backward_head(const Head& in, Matrix<T> upstream, const Workspace& space, T* query, T* key, T* value) const {
    RunningSums key_sums(key, key_count_ * width_);
    RunningSums value_sums(value, key_count_ * out_width_);
    for (std::int64_t first = 0; first < query_count_; first += block_queries) {
      const Block block = block_at(first);
      find_weights(in, block, space);
      add_to_keys(upstream, out_width_, space.weights.data(), block, value);
      compare(in.value, upstream, out_width_, block, space, space.slopes.data());
      softmax_down_backward(block, space.weights.data(), space.slopes.data());
      add_to_keys(in.query, width_, space.slopes.data(), block, key);
      mix(in.key, width_, space.slopes.data(), block, space, query);
      key_sums.count_term();
      value_sums.count_term();
    }
    key_sums.finish();
    value_sums.finish();
  }

  const Shape& result_;
  std::int64_t query_count_;
  std::int64_t key_count_;
  std::int64_t width_;
  std::int64_t out_width_;
  T scale_;
  bool causal_;
  Heads<T> queries_;
  Heads<T> keys_;
  Heads<T> values_;
  Tensor mask_;
  std::optional<Heads<bool>> visible_;
};

void run_attention(const Attention& job, const TensorRef& out) {
  detail::dispatch_floating(out.dtype(),
                            [&]<class T>() { AttentionKernel<T>(job, out.shape()).forward(out.data<T>()); });
}

void run_attention_backward(const Attention& job, const TensorView& upstream, const AttentionGradients& out) {
  detail::dispatch_floating(upstream.dtype(),
                            [&]<class T>() { AttentionKernel<T>(job, upstream.shape()).backward(upstream, out); });
}

}  // namespace
}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lacuna::kernels {

HWY_EXPORT(run_attention);
HWY_EXPORT(run_attention_backward);

void attention(const Attention& job, const TensorRef& out) {
  if (out.size() > 0) HWY_DYNAMIC_DISPATCH(run_attention)(job, out);
}

void attention_backward(const Attention& job, const TensorView& upstream, const AttentionGradients& out) {
  HWY_DYNAMIC_DISPATCH(run_attention_backward)(job, upstream, out);
}

}  // namespace lacuna::kernels
#endif
