#pragma once

#include <memory>
#include <new>
#include <string_view>
#include <variant>

#include "autodiff/src/ir/integers.hpp"
#include "core/src/fail.hpp"
#include "lacuna/core/detail/handle.hpp"

// The settings of one use of an op. Each op declares them as a struct with defaults, which lists its members:
//
//   struct Reduction {
//     Integers axes;
//     bool keep_dims = false;
//     Fields fields() { return {{"axes", &axes}, {"keep_dims", &keep_dims}}; }
//   };
//
// Saving, loading, printing and comparing read that list. A file may leave a member out, so one that is added later
// needs a default that keeps the op as it was.
namespace lacuna::detail {

struct GraphData;

/// A recording that an op runs, such as a loop's step. It has no cells, and all that it uses are its placeholders.
using Body = std::shared_ptr<const GraphData>;

/// C++ behind an op, such as a user's kernel. An op that has some cannot be saved.
using Code = std::shared_ptr<const void>;

/// A member that is an enum of one byte, whose values run from 0 to `last`.
struct Choice {
  template <class Enum>
  Choice(Enum* member, Enum last_value)
      : value(reinterpret_cast<std::uint8_t*>(member)), last(static_cast<std::uint8_t>(last_value)) {
    static_assert(sizeof(Enum) == 1);
  }

  std::uint8_t* value;
  std::uint8_t last;
};

/// For a Choice that a caller gives, who may have cast any number to it.
template <class Enum> void require_choice(std::string_view name, Enum value, Enum last) {
  if (value > last) fail("{} is not a value of \"{}\"", static_cast<int>(value), name);
}

/// One member of an op's attributes. Only `Integers` can wait for a Graph to run.
struct Field {
  std::string_view name;
  std::variant<Integers*, std::int64_t*, bool*, double*, DType*, Choice, Body*, Code*> member;
};

using Fields = SmallVector<Field, 8>;

/// For a struct that extends another: the fields of its base, and then its own.
inline Fields followed_by(Fields fields, Field own) {
  fields.push_back(own);
  return fields;
}

/// Such a struct, whatever its type. Copies share it.
class Attributes {
 public:
  /// For an op that has none.
  Attributes() = default;
  template <class Struct>
  requires(!std::same_as<Struct, Attributes>) && requires(Struct values) { values.fields(); }
  Attributes(Struct values) : holder_(Holding<Struct>::make(std::move(values))) {
    holder_->has_dynamic = any_is_dynamic(static_cast<Holding<Struct>*>(holder_.get())->values.fields());
  }

  /// The struct, which must be of the type that the op declares.
  template <class Struct> const Struct& as() const {
    if (!is<Struct>()) fail_as_other_type();
    return static_cast<const Holding<Struct>*>(holder_.get())->values;
  }
  template <class Struct> bool is() const { return holder_ && holder_->type == &Holding<Struct>::own_type; }

  /// For reading alone.
  Fields fields() const { return holder_ ? holder_->type->fields(*holder_.get()) : Fields(); }
  /// A copy, after `change(fields)` has set some of its members.
  template <class Change> Attributes changed(const Change& change) const {
    Attributes copy;
    if (holder_) copy.holder_ = HolderHandle(holder_->type->copy(*holder_.get()));
    Fields members = copy.fields();
    change(members);
    if (holder_) copy.holder_->has_dynamic = any_is_dynamic(members);
    return copy;
  }
  /// Whether any `Integers` is a value of a recording.
  bool has_dynamic() const { return holder_ && holder_->has_dynamic; }
  /// Whether a member is Code.
  bool has_code() const;

  /// By value, but a Body or Code by its address. Attributes that are dynamic equal only their own copies.
  friend bool operator==(const Attributes& a, const Attributes& b);
  std::size_t hash() const;

 private:
  struct Holder;

  // There is one for each struct, so its address tells the structs apart.
  struct Type {
    Fields (*fields)(Holder&);
    Holder* (*copy)(const Holder&);
    void (*destroy)(Holder*) noexcept;
  };

  struct Holder : Counted {
    bool has_dynamic = false;
    const Type* type = nullptr;
  };

  template <class Struct> struct Holding : Holder {
    static_assert(std::is_nothrow_move_constructible_v<Struct>, "or `make` could lose its block");

    explicit Holding(Struct&& given) : values(std::move(given)) { type = &own_type; }

    static Holder* make(Struct&& given) { return new (pool_allocate(sizeof(Holding))) Holding(std::move(given)); }
    static Fields fields(Holder& holder) { return static_cast<Holding&>(holder).values.fields(); }
    static Holder* copy(const Holder& holder) { return make(Struct(static_cast<const Holding&>(holder).values)); }
    static void destroy(Holder* holder) noexcept {
      static_cast<Holding*>(holder)->~Holding();
      pool_free(holder, sizeof(Holding));
    }
    static constexpr Type own_type{fields, copy, destroy};

    Struct values;
  };

  static void destroy_holder(Counted* counted) noexcept {
    auto* holder = static_cast<Holder*>(counted);
    holder->type->destroy(holder);
  }
  using HolderHandle = Handle<Holder, destroy_holder>;

  static bool any_is_dynamic(const Fields& fields) {
    for (const Field& field : fields) {
      Integers* const* list = std::get_if<Integers*>(&field.member);
      if (list != nullptr && IntegersAccess::dynamic(**list).has_value()) return true;
    }
    return false;
  }

  [[noreturn]] void fail_as_other_type() const;

  HolderHandle holder_;
};

/// What an Op gives as its `attributes`: `.attributes = defaults<Reduction>`.
template <class Struct> Attributes defaults() { return Struct{}; }

}  // namespace lacuna::detail
