#include "nn/src/fit/feeds.hpp"

#include "autodiff/src/ir/cell.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "nn/src/batches/shares.hpp"
#include "nn/src/option_ranges.hpp"

namespace lacuna::detail {
namespace {

OrderEntries order_of(std::int64_t samples, const nn::BatchOptions& options, std::int64_t source_batches) {
  std::uint64_t sequences = 0;
  for (const int column : options.sequences.positions()) sequences = sequences * 1000 + column + 1;
  return {{"source_batches", source_batches},
          {"samples", samples},
          {"batch_size", options.size},
          {"shuffle", options.shuffle},
          {"seed", static_cast<std::int64_t>(options.seed)},
          {"drop_last", options.drop_last},
          {"sequences", static_cast<std::int64_t>(sequences)}};
}

// A source may lend a buffer that it fills again for the next batch, while this one still waits.
nn::Dataset owned(const nn::Dataset& batch) {
  const auto own = [](const Var& x) { return x.has_value() ? Var(Cell::storable(x.value())) : x; };
  std::vector<Masked> columns;
  for (const Masked& x : batch.columns()) {
    columns.push_back(MaskedAccess::make(own(raw_values(x)), own(small_mask(x)), MaskedAccess::names(x)));
  }
  return nn::Dataset(std::move(columns));
}

}  // namespace

Feed feed_of(const nn::Dataset& data, const nn::BatchOptions& options, const nn::Ranks* ranks) {
  const std::int64_t count =
      nn::Batches(data, {.size = options.size, .shuffle = false, .drop_last = options.drop_last}).count();
  if (count == 0) fail("fit: {} samples do not make one batch of {}", data.size(), options.size);
  const std::int64_t full = std::min(options.size, data.size());
  const std::int64_t last = std::min(full, data.size() - (count - 1) * full);
  auto shard_at = [&data, options, ranks, count, pass = std::int64_t{-1},
                   batches = std::optional<nn::Batches>()](std::int64_t step) mutable {
    if (!batches || pass != step / count) batches.emplace(data, options, pass = step / count);
    return batches->shard(step % count, ranks ? ranks->rank() : 0, ranks ? ranks->count() : 1);
  };
  return {count, order_of(data.size(), options, 0), {full, last}, 0, std::move(shard_at)};
}

Feed feed_of(const nn::BatchSource& source, const nn::Ranks* ranks) {
  require_positive("BatchSource: count", source.count);
  require_not_negative("BatchSource: read_ahead", source.options.read_ahead);
  if (!source.read) fail("BatchSource: it has no function to read a batch");
  const int rank = ranks ? ranks->rank() : 0;
  const int rank_count = ranks ? ranks->count() : 1;
  auto shard_at = [&source, rank, rank_count, first_dtypes = std::string()](std::int64_t step) mutable {
    const bool is_sharded = source.options.sharded;
    const int shard = is_sharded ? rank : 0;
    const NoGrad untracked;
    const nn::Dataset batch = source.read({step / source.count, step % source.count, shard, is_sharded ? rank_count : 1,
                                           Rng(source.options.seed).derive(step).derive(shard)});
    if (first_dtypes.empty()) first_dtypes = column_dtypes(batch);
    if (column_dtypes(batch) != first_dtypes) {
      fail("BatchSource: batch {} has the columns ({}), but those before it ({})", step % source.count,
           column_dtypes(batch), first_dtypes);
    }
    return owned(is_sharded ? batch : batch.slice(share_of(0, batch.size(), rank, rank_count)));
  };
  const nn::BatchOptions unknown{.size = 0, .shuffle = false, .seed = source.options.seed};
  return {source.count, order_of(0, unknown, source.count), {}, source.options.read_ahead, std::move(shard_at)};
}

std::string column_dtypes(const nn::Dataset& data) {
  std::string list;
  for (const Masked& column : data.columns()) list += fmt::format("{}{}", list.empty() ? "" : ", ", column.dtype());
  return list;
}

}  // namespace lacuna::detail
