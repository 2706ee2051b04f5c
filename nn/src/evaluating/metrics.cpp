#include "lacuna/nn/metrics.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/src/fail.hpp"
#include "nn/src/evaluating/pairs.hpp"

namespace lacuna::nn {
namespace {

using detail::fail;
using detail::Pairs;
using Form = Pairs::Form;

constexpr double no_score = std::numeric_limits<double>::quiet_NaN();

struct ClassScore {
  double value;  // In an average, and alone.
  std::int64_t positives;
  bool is_defined;  // If not, the value is scikit-learn's stand-in.
  bool occurs;      // If not, no valid pair speaks of the class, and an average leaves it out.
};

double mean_of_classes(const std::vector<ClassScore>& scores, ClassAverage average) {
  double total = 0;
  double weights = 0;
  for (const ClassScore& score : scores) {
    const double weight = average == ClassAverage::weighted ? static_cast<double>(score.positives) : 1;
    if (!score.occurs || weight == 0) continue;
    total += weight * score.value;
    weights += weight;
  }
  if (weights > 0) return total / weights;
  // Classes that are predicted and never true have scores, but no weight.
  return average == ClassAverage::weighted ? mean_of_classes(scores, ClassAverage::macro) : no_score;
}

Masked as_masked_scores(const std::vector<ClassScore>& scores) {
  std::vector<double> values(scores.size());
  std::ranges::transform(scores, values.begin(),
                         [](const ClassScore& score) { return score.is_defined ? score.value : no_score; });
  return mask_nan(Tensor::from(values, {values.size()}));
}

double score_of_class_one(const std::vector<ClassScore>& scores, Form form) {
  if (form == Form::multi_label) {
    fail(
        "the last axis holds {} labels; choose an average, such as {{.average = nn::ClassAverage::macro}}, or flatten "
        "both if all are one question",
        scores.size());
  }
  if (scores.size() > 2) {
    fail("there are {} classes; choose an average, such as {{.average = nn::ClassAverage::macro}}", scores.size());
  }
  return scores.back().value;
}

// The scores that one class got where it was true, and where it was not.
struct Ranking {
  std::vector<double> positives;
  std::vector<double> negatives;

  ClassScore area() {
    std::ranges::sort(positives);
    std::ranges::sort(negatives);
    std::int64_t half_wins = 0;
    auto below = negatives.begin();
    auto not_above = negatives.begin();
    for (const double score : positives) {
      while (below != negatives.end() && *below < score) ++below;
      while (not_above != negatives.end() && *not_above <= score) ++not_above;
      half_wins += (below - negatives.begin()) + (not_above - negatives.begin());
    }
    const double contests = static_cast<double>(positives.size()) * static_cast<double>(negatives.size());
    return {.value = contests > 0 ? static_cast<double>(half_wins) / (2 * contests) : no_score,
            .positives = std::ssize(positives),
            .is_defined = contests > 0,
            .occurs = !positives.empty() || !negatives.empty()};
  }
};

// A class's logits rank the rows in another order than its probabilities, and would give a plausible wrong area.
void require_probabilities(const Pairs& pairs, std::int64_t row) {
  constexpr double tolerance = 1e-2;  // Room for probabilities that went through half precision or text.
  double total = 0;
  bool is_whole = true;
  bool has_negative = false;
  for (std::int64_t column = 0; column < pairs.columns(); ++column) {
    const std::optional<double> score = pairs.prediction(row, column);
    is_whole = is_whole && score;
    has_negative = has_negative || score.value_or(0) < 0;
    total += score.value_or(0);
  }
  if (has_negative || total > 1 + tolerance || (is_whole && total < 1 - tolerance)) {
    fail("the scores of row {} are not probabilities that add up to 1; give softmax(logits)", row);
  }
}

// One for each class or, if `pooled`, one for all.
std::vector<ClassScore> areas_of(const Pairs& pairs, bool pooled) {
  const bool is_multi_class = pairs.form() == Form::multi_class;
  std::vector<Ranking> rankings(pooled ? 1 : pairs.columns());
  for (std::int64_t row = 0; row < pairs.rows(); ++row) {
    for (std::int64_t column = 0; column < pairs.columns(); ++column) {
      const std::optional<std::int64_t> label = pairs.label(row, column, is_multi_class ? pairs.columns() : 2);
      if (!label) continue;
      if (is_multi_class && column == 0) require_probabilities(pairs, row);
      const std::optional<double> score = pairs.prediction(row, column);
      if (!score) continue;
      Ranking& ranking = rankings[pooled ? 0 : column];
      (*label == (is_multi_class ? column : 1) ? ranking.positives : ranking.negatives).push_back(*score);
    }
  }
  std::vector<ClassScore> areas(rankings.size());
  std::ranges::transform(rankings, areas.begin(), &Ranking::area);
  return areas;
}

// The true and the predicted class of each pair that counts.
class Decisions {
 public:
  struct Decision {
    std::int64_t column;  // 0, but in a multi-label task.
    std::int64_t truth;
    std::int64_t predicted;
  };

  Decisions(const Masked& predictions, const Masked& labels,
            std::optional<std::int64_t> stated_classes = std::nullopt) {
    const Pairs pairs(predictions, labels);
    form = pairs.form();
    questions = form == Form::multi_label ? pairs.columns() : 1;
    const std::optional<std::int64_t> known = classes_by_type(pairs, predictions);
    if (known && stated_classes && *known != *stated_classes) {
      fail("it was told of {} classes, but the predictions {} have {}", *stated_classes, predictions.shape(), *known);
    }
    const std::int64_t limit = known.value_or(stated_classes.value_or(most_numbered_classes));
    classes = known.value_or(stated_classes.value_or(2));
    for (std::int64_t row = 0; row < pairs.rows(); ++row) {
      for (std::int64_t column = 0; column < questions; ++column) {
        const std::optional<std::int64_t> truth = pairs.label(row, column, limit);
        if (!truth) continue;
        const std::optional<std::int64_t> predicted = predicted_class(pairs, row, column, limit);
        if (!predicted) continue;
        list.push_back({column, *truth, *predicted});
        classes = std::max({classes, *truth + 1, *predicted + 1});
      }
    }
  }

  Form form;
  std::int64_t questions;
  std::int64_t classes;
  std::vector<Decision> list;

 private:
  // Each class up to the largest gets a counter, so a stray number must not ask for terabytes.
  static constexpr std::int64_t most_numbered_classes = 1 << 22;

  // Nothing for integer classes, of which there may be any number.
  static std::optional<std::int64_t> classes_by_type(const Pairs& pairs, const Masked& predictions) {
    if (pairs.form() == Form::multi_class) return pairs.columns();
    if (predictions.dtype() == DType::boolean) return 2;
    if (is_floating(predictions.dtype())) {
      fail("the predictions {}{} need a threshold; give booleans, such as logits > 0 or probabilities > 0.5",
           predictions.dtype(), predictions.shape());
    }
    if (pairs.form() == Form::multi_label) {
      fail(
          "the integers {} may be classes or several labels; flatten classes, and give labels' predictions as booleans",
          predictions.shape());
    }
    return std::nullopt;
  }

  static std::optional<std::int64_t> predicted_class(const Pairs& pairs, std::int64_t row, std::int64_t column,
                                                     std::int64_t limit) {
    if (pairs.form() != Form::multi_class) {
      const std::optional<double> value = pairs.prediction(row, column);
      if (!value) return std::nullopt;
      return detail::class_number(*value, limit, "prediction");
    }
    std::optional<std::int64_t> best;
    double highest = 0;
    for (std::int64_t candidate = 0; candidate < pairs.columns(); ++candidate) {
      const std::optional<double> score = pairs.prediction(row, candidate);
      if (!score || (best && *score <= highest)) continue;
      best = candidate;
      highest = *score;
    }
    return best;
  }
};

// One for each class or, if `pooled`, one for all.
std::vector<ClassScore> f1_scores_of(const Decisions& decisions, bool pooled) {
  struct Counts {
    std::int64_t hits = 0;
    std::int64_t positives = 0;
    std::int64_t predicted = 0;
    bool occurs = false;
  };
  const bool is_multi_label = decisions.form == Form::multi_label;
  std::vector<Counts> counts(pooled ? 1 : is_multi_label ? decisions.questions : decisions.classes);
  for (const Decisions::Decision& decision : decisions.list) {
    const auto add = [&](std::int64_t Counts::*counter, std::int64_t answer) {
      Counts& of_class = counts[pooled ? 0 : is_multi_label ? decision.column : answer];
      of_class.occurs = true;
      if (!is_multi_label || answer == 1) ++(of_class.*counter);
    };
    add(&Counts::positives, decision.truth);
    add(&Counts::predicted, decision.predicted);
    if (decision.truth == decision.predicted) add(&Counts::hits, decision.truth);
  }
  std::vector<ClassScore> scores(counts.size());
  std::ranges::transform(counts, scores.begin(), [&](const Counts& of) -> ClassScore {
    const auto mentions = static_cast<double>(of.positives + of.predicted);
    return {.value = decisions.list.empty() ? no_score : 2 * static_cast<double>(of.hits) / std::max(mentions, 1.0),
            .positives = of.positives,
            .is_defined = mentions > 0,
            .occurs = of.occurs};
  });
  return scores;
}

}  // namespace

double auroc(const MaybeMasked& scores, const MaybeMasked& labels, ClassScoreOptions options) {
  return detail::with_context("auroc", [&] {
    const Pairs pairs(scores.masked(), labels.masked());
    const std::vector<ClassScore> areas = areas_of(pairs, options.average == ClassAverage::micro);
    return options.average ? mean_of_classes(areas, *options.average) : score_of_class_one(areas, pairs.form());
  });
}

Masked auroc_by_class(const MaybeMasked& scores, const MaybeMasked& labels) {
  return detail::with_context(
      "auroc_by_class", [&] { return as_masked_scores(areas_of(Pairs(scores.masked(), labels.masked()), false)); });
}

double f1_score(const MaybeMasked& predictions, const MaybeMasked& labels, ClassScoreOptions options) {
  return detail::with_context("f1_score", [&] {
    const Decisions decisions(predictions.masked(), labels.masked());
    const std::vector<ClassScore> scores = f1_scores_of(decisions, options.average == ClassAverage::micro);
    return options.average ? mean_of_classes(scores, *options.average) : score_of_class_one(scores, decisions.form);
  });
}

Masked f1_by_class(const MaybeMasked& predictions, const MaybeMasked& labels) {
  return detail::with_context("f1_by_class", [&] {
    return as_masked_scores(f1_scores_of(Decisions(predictions.masked(), labels.masked()), false));
  });
}

Tensor confusion_matrix(const MaybeMasked& predictions, const MaybeMasked& labels, ConfusionOptions options) {
  return detail::with_context("confusion_matrix", [&] {
    constexpr std::int64_t most_classes = 1 << 14;  // Their counts take 2 GiB.
    if (options.classes.value_or(1) < 1) fail("classes must be at least 1, not {}", *options.classes);
    const Decisions decisions(predictions.masked(), labels.masked(), options.classes);
    const std::int64_t classes = decisions.classes;
    if (classes > most_classes) fail("there are {} classes, over the limit of {}", classes, most_classes);
    Tensor counts = Tensor::zeros({decisions.questions, classes, classes}, DType::i64);
    auto* const cells = counts.mutable_ref().data<std::int64_t>();
    for (const auto& [column, truth, predicted] : decisions.list) {
      ++cells[(column * classes + truth) * classes + predicted];
    }
    return decisions.form == Form::multi_label ? counts : counts(0);
  });
}

}  // namespace lacuna::nn
