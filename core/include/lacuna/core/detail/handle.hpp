#pragma once

#include <atomic>
#include <utility>

namespace lacuna::detail {

/// The base of an object that Handles share. It starts with one owner.
struct Counted {
  mutable std::atomic<int> owners{1};

  bool is_unique() const { return owners.load(std::memory_order_acquire) == 1; }
  /// Gives up one share, and says whether it was the last.
  bool release() const { return is_unique() || owners.fetch_sub(1, std::memory_order_acq_rel) == 1; }
};

/// A shared pointer of one word. `T` derives from Counted and may be incomplete; `Destroy` frees it.
template <class T, void (*Destroy)(Counted*) noexcept> class Handle {
 public:
  Handle() = default;
  /// Takes over the share that a new object starts with.
  explicit Handle(Counted* adopted) : object_(adopted) {}
  Handle(const Handle& other) : object_(other.object_) {
    if (object_ != nullptr) object_->owners.fetch_add(1, std::memory_order_relaxed);
  }
  Handle(Handle&& other) noexcept : object_(other.detach()) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Handle() {
    if (object_ != nullptr && object_->release()) Destroy(object_);
  }

  explicit operator bool() const { return object_ != nullptr; }
  T* get() const { return static_cast<T*>(object_); }
  T* operator->() const { return get(); }
  /// Hands this share to the caller.
  Counted* detach() { return std::exchange(object_, nullptr); }

 private:
  Counted* object_ = nullptr;
};

}  // namespace lacuna::detail
