#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "interop/src/csv/booleans.hpp"
#include "interop/src/csv/cells.hpp"

namespace lacuna::interop::csv {

/// The forms that the cells of a column take.
class Tally {
 public:
  void add(Form form, std::string_view cell, std::int64_t line) {
    if (counts_[index(form)]++ == 0) first_lines_[index(form)] = line;
    if (form == Form::word) add_word(cell);
  }

  std::int64_t count(Form form) const { return counts_[index(form)]; }
  std::int64_t first_line(Form form) const { return first_lines_[index(form)]; }
  std::int64_t numbers() const { return std::reduce(counts_.begin(), counts_.begin() + index(Form::decorated)); }
  bool has_data() const { return numbers() + count(Form::decorated) + count(Form::word) > 0; }

  const BooleanWords& boolean_words() const { return boolean_words_; }
  bool holds_booleans() const { return boolean_words_.are_booleans() && numbers() + count(Form::decorated) == 0; }

  // Text may have the odd number in it, as film titles do. One word repeated among numbers marks gaps, however common.
  bool is_text() const {
    const std::int64_t words = count(Form::word);
    return words > count(Form::decorated) && (numbers() == 0 || (words_vary_ && numbers() * 10 <= words));
  }

  // Identifiers, some of which happen to be all digits. A measurement has fractions, or few words that it repeats.
  bool mixes_codes() const {
    return numbers() == count(Form::whole) && distinct_codes_.size() == fewest_codes &&
           codes_ * 2 > std::min(count(Form::word), words_examined);
  }

 private:
  static constexpr std::size_t fewest_codes = 3;
  // Enough to judge by, and it keeps a long column of text cheap.
  static constexpr std::int64_t words_examined = 1000;

  void add_word(std::string_view cell) {
    boolean_words_.add(cell);
    if (count(Form::word) <= words_examined && is_code(cell)) {
      ++codes_;
      if (distinct_codes_.size() < fewest_codes) distinct_codes_.emplace(cell);
    }
    if (words_vary_) return;
    const std::size_t hash = std::hash<std::string_view>()(cell);
    words_vary_ = count(Form::word) > 1 && hash != word_hash_;
    word_hash_ = hash;
  }

  static int index(Form form) { return static_cast<int>(form); }

  std::array<std::int64_t, form_count> counts_{};
  std::array<std::int64_t, form_count> first_lines_{};
  std::size_t word_hash_ = 0;
  bool words_vary_ = false;
  std::int64_t codes_ = 0;
  std::set<std::string> distinct_codes_;
  BooleanWords boolean_words_;
};

}  // namespace lacuna::interop::csv
