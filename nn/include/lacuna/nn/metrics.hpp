#pragma once

#include <cstdint>
#include <optional>

#include "lacuna/autodiff/masked.hpp"

/// @file
/// Scores of a classifier, with scikit-learn's definitions. None is a mean over batches, so each takes the predictions
/// for all the data at once, and is an error inside an objective or a compiled function.
///
/// - Binary: predictions [n] or [n, 1], and labels [n] or [n, 1] that are 0 or 1.
/// - Multi-class: scores [..., classes] or integer classes [n], and labels [...] that are a class each.
/// - Multi-label: predictions [..., labels], and labels [..., labels] that are 0 or 1.
///
/// A pair counts if its prediction and its label are both valid. A valid NaN, or a label that is no class, is an error.
namespace lacuna::nn {

/// How the scores of several classes become one. A class of which no valid pair speaks is left out.
enum class ClassAverage : std::uint8_t {
  macro,     ///< Their mean.
  weighted,  ///< Their mean, weighted by how often each class is the true one.
  micro,     ///< One score, of all the classes' pairs together.
};

/// Options for `auroc` and `f1_score`.
struct ClassScoreOptions {
  /// If absent, the task must be binary or have two classes, and the score is that of class 1.
  std::optional<ClassAverage> average = std::nullopt;
};

/// The area under the ROC curve: the chance that a positive scores above a negative, with a half for a tie. Multi-class
/// scores are probabilities, and each class stands against the rest. It is NaN unless there are positives and
/// negatives, and so is an average in which such a class has weight.
double auroc(const MaybeMasked& scores, const MaybeMasked& labels, ClassScoreOptions options = {});
/// The same as f64 [classes], hidden where it would be NaN. A binary task has one entry.
Masked auroc_by_class(const MaybeMasked& scores, const MaybeMasked& labels);

/// The harmonic mean of precision and recall. Binary and multi-label predictions are booleans, such as `logits > 0`.
/// Of multi-class scores, the first largest is the prediction. A class that is never true or predicted scores 0.
/// With no valid pair it is NaN.
double f1_score(const MaybeMasked& predictions, const MaybeMasked& labels, ClassScoreOptions options = {});
/// The same as f64 [classes], hidden for a class that is never true or predicted. A binary task has two entries.
Masked f1_by_class(const MaybeMasked& predictions, const MaybeMasked& labels);

/// Options for `confusion_matrix`.
struct ConfusionOptions {
  /// If absent, it follows from the shape of the scores or from the largest class that occurs.
  std::optional<std::int64_t> classes = std::nullopt;
};

/// The i64 counts [true class, predicted class], for predictions as `f1_score` takes them and at most 16,384 classes.
/// A multi-label task gives [labels, 2, 2].
Tensor confusion_matrix(const MaybeMasked& predictions, const MaybeMasked& labels, ConfusionOptions options = {});

}  // namespace lacuna::nn
