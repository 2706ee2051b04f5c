lacuna_share_test_sources(lacuna_op_rows row.cpp trial.cpp rows/*.cpp)
lacuna_add_tests(lacuna_op_rows lacuna_test_harness)
# The longest suite starts first, so that the others can run beside it.
set_tests_properties(op_table PROPERTIES COST 100)
