#pragma once

#include <cstdint>

namespace lacuna::test {

/// What this program's `operator new` and `operator delete` have done so far. The pool gets its blocks from them.
struct HeapUse {
  std::int64_t calls;
  std::int64_t live_blocks;
};

HeapUse heap_use();

/// While one is alive, the heap grants so many more blocks and then runs out.
class HeapLimit {
 public:
  explicit HeapLimit(std::int64_t aligned_blocks);
  ~HeapLimit();
};

/// While one is alive, plain `operator new` grants so many more blocks. It refuses the next, and any that a destructor
/// asks for while an exception unwinds.
class HeapShortage {
 public:
  explicit HeapShortage(std::int64_t blocks);
  ~HeapShortage();
};

}  // namespace lacuna::test
