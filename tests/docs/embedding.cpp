#include "tests/docs/page_run.hpp"
#include "tests/support/thread_count.hpp"

TEST_CASE("the code of docs/how-to/embedding.md reads the caller's buffer on one thread") {
  lacuna::test::with_threads(2, [] {
    const lacuna::test::PageRun run("how-to/embedding.md");

#include "embedding.body.inc"

    run.finish();
    CHECK(num_threads() == 1);
  });
}
