lacuna_add_layer(ops)
# Highway includes a kernel's file again for each instruction set, which works for one file to a unit.
set_target_properties(lacuna_ops PROPERTIES UNITY_BUILD OFF)
target_link_libraries(lacuna_ops PUBLIC lacuna::core PRIVATE hwy::hwy)
# Kernels fuse a multiply and an add only where they say so. Otherwise a loop's body and its tail, which the
# compiler treats apart, could round differently, and bits would depend on where threads split the work.
target_compile_options(lacuna_ops PRIVATE -ffp-contract=off -fno-math-errno)
