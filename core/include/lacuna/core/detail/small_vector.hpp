#pragma once

#include <cstddef>
#include <initializer_list>
#include <new>
#include <span>
#include <utility>

#include "lacuna/core/memory.hpp"

namespace lacuna::detail {

/// A vector that holds its first `Inline` elements in place and takes any more from the pool, never from the heap.
template <class T, int Inline> class SmallVector {
 public:
  using value_type = T;

  // Not defaulted, so that `{}` does not clear the unused buffer.
  SmallVector() noexcept {}  // NOLINT(modernize-use-equals-default)
  SmallVector(std::initializer_list<T> values) { append(values); }
  explicit SmallVector(std::span<const T> values) { append(values); }
  SmallVector(int count, const T& value) { resize(count, value); }
  SmallVector(const SmallVector& other) { copy_from(other); }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  SmallVector& operator=(const SmallVector& other) {
    if (this == &other) return *this;
    reset();
    copy_from(other);
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this == &other) return *this;
    reset();
    take(other);
    return *this;
  }
  ~SmallVector() { reset(); }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](std::ptrdiff_t index) { return data_[index]; }
  const T& operator[](std::ptrdiff_t index) const { return data_[index]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  /// The arguments must not refer to an element of this vector.
  template <class... Arguments> T& emplace_back(Arguments&&... arguments) {
    if (size_ == capacity_) grow(2 * capacity_);
    T* element = new (data_ + size_) T(std::forward<Arguments>(arguments)...);
    ++size_;
    return *element;
  }
  void push_back(T value) { emplace_back(std::move(value)); }
  void pop_back() { data_[--size_].~T(); }
  void append(std::span<const T> values) {
    reserve(size_ + static_cast<int>(values.size()));
    for (const T& value : values) emplace_back(value);
  }
  void resize(int count, const T& value = T()) {
    reserve(count);
    while (size_ > count) pop_back();
    while (size_ < count) emplace_back(value);
  }
  void reserve(int count) {
    if (count > capacity_) grow(count > 2 * capacity_ ? count : 2 * capacity_);
  }
  void clear() {
    for (T& element : *this) element.~T();
    size_ = 0;
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    if (a.size_ != b.size_) return false;
    for (int i = 0; i < a.size_; ++i) {
      if (!(a[i] == b[i])) return false;
    }
    return true;
  }

 private:
  static constexpr std::size_t element_size = sizeof(T);  // NOLINT(bugprone-sizeof-expression): T may be a pointer

  T* local() { return reinterpret_cast<T*>(buffer_); }
  bool spilled() const { return capacity_ > Inline; }

  [[gnu::noinline]] void grow(int capacity) {
    T* larger = static_cast<T*>(pool_allocate(element_size * capacity));
    const int count = size_;
    for (int i = 0; i < count; ++i) new (larger + i) T(std::move(data_[i]));
    reset();
    data_ = larger;
    size_ = count;
    capacity_ = capacity;
  }

  void reset() {
    clear();
    if (!spilled()) return;
    pool_free(data_, element_size * capacity_);
    data_ = local();
    capacity_ = Inline;
  }

  void copy_from(const SmallVector& other) {
    reserve(other.size_);
    for (const T& value : other) emplace_back(value);
  }

  void take(SmallVector& other) {
    if (other.spilled()) {
      data_ = std::exchange(other.data_, other.local());
      size_ = std::exchange(other.size_, 0);
      capacity_ = std::exchange(other.capacity_, Inline);
      return;
    }
    // They fit, so this spares `emplace_back`'s check. A view moves a dozen short lists.
    T* to = local();
    for (T& value : other) new (to++) T(std::move(value));
    size_ = other.size_;
    other.clear();
  }

  T* data_ = local();
  int size_ = 0;
  int capacity_ = Inline;
  alignas(T) std::byte buffer_[element_size * Inline];
};

}  // namespace lacuna::detail
