lacuna_add_tests(lacuna_test_heap lacuna_test_harness)

# Compiles the sources of these folders as one unit, so their private names must differ.
function(lacuna_compile_together unit)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB sources ${patterns})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${unit})
endfunction()

# Small folders that use the same headers would each spend most of their time on them.
lacuna_compile_together(recordings ir engine graph compile)
lacuna_compile_together(values ops masked)
lacuna_compile_together(indexing ops/indexing ops/linalg)
lacuna_compile_together(fused ops/neural ops/custom transforms)
