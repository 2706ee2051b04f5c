#include "lacuna/autodiff/einsum.hpp"

#include "tests/op_table/row.hpp"

namespace lacuna::op_table {
namespace {

Row einsum_row(const std::string& equation, const std::vector<Input>& inputs) {
  return {"einsum, " + equation, inputs, both([=](const auto& x) { return einsum(equation, x.values); })};
}

const Rows rows({
    einsum_row("bij,bjk->bki", {real({3, 2, 4}), real({3, 4, 2})}),
    einsum_row("aijb,jic->abc", {real({3, 2, 4, 2}), real({4, 2, 5}).fixed()}),
    einsum_row("iji->ij", {real({3, 2, 3}).free({0, 2})}),
    einsum_row("...i,ij,...j", {real({3, 2}), real({2, 4}).fixed(), real({3, 4})}),
});

}  // namespace
}  // namespace lacuna::op_table
