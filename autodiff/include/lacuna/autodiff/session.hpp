#pragma once

#include <filesystem>
#include <optional>

#include "lacuna/autodiff/compile.hpp"
#include "lacuna/core/named_tensors.hpp"

namespace lacuna {

/// Options for a `Session`.
struct SessionOptions {
  /// With a generator's own seed, it fixes the session's draws from that generator. If absent, each new session of the
  /// process takes the next number, so that no two draw alike.
  std::optional<std::uint64_t> seed = std::nullopt;
};

namespace detail {

/// A Session, on NestedValues.
class Stream {
 public:
  Stream(std::shared_ptr<void> function, SessionOptions options);
  Stream(const Stream& other);
  Stream(Stream&& other) noexcept;
  Stream& operator=(Stream other) noexcept;
  ~Stream();

  NestedValues call(Invoker invoker, NestedValues arguments, Profile* profile);
  Stream fresh(SessionOptions options) const;
  void reset();
  NamedTensors state() const;
  void save(const std::filesystem::path& path) const;
  void load(const std::filesystem::path& path);

 private:
  class Parts;
  explicit Stream(std::unique_ptr<Parts> parts);
  Parts& parts() const;

  std::unique_ptr<Parts> parts_;
};

}  // namespace detail

/// One stream of calls of a function or a Graph, which is compiled. The cells that it assigns, generators included, are
/// the session's own: they start from the cells' values, and the cells themselves never change. All other cells are
/// shared weights, of which a call sees one whole version however another thread trains them.
///
/// Sessions run at the same time as each other. A copy goes on from the same state and draws, independently.
template <class Signature> class Session : public detail::Callable<detail::Stream, Signature> {
  using Base = detail::Callable<detail::Stream, Signature>;

 public:
  /// `function` is as for `compile`. What it captures by reference must outlive the session and its copies.
  explicit Session(typename Base::Stored function, SessionOptions options = {})
      : Base(detail::Stream(std::make_shared<typename Base::Stored>(std::move(function)), options)) {}

  /// Another stream of the same function, at its start and with draws of its own. It shares the recording.
  Session fresh(SessionOptions options = {}) const { return Session(this->engine_.fresh(options), Adopted()); }
  /// Goes back to the start, draws included.
  void reset() { this->engine_.reset(); }

  /// The session's own values, by the names of their cells. There are none at the start.
  NamedTensors state() const { return this->engine_.state(); }
  /// Writes the state and the seed, without the weights, as one safetensors file, atomically.
  void save(const std::filesystem::path& path) const { this->engine_.save(path); }
  /// Goes on from where a session of the same function was saved. If the file does not fit the function it throws and
  /// changes nothing; before the function has ever been called, it is the first call that throws.
  void load(const std::filesystem::path& path) { this->engine_.load(path); }

 private:
  struct Adopted {
    explicit Adopted() = default;
  };
  Session(detail::Stream stream, Adopted /*tag*/) : Base(std::move(stream)) {}
};

template <class Function> Session(Function, SessionOptions = {}) -> Session<detail::SignatureOf<Function>>;
template <class Signature> Session(Session<Signature>) -> Session<Signature>;

}  // namespace lacuna
