lacuna_share_test_sources(lacuna_op_rows row.cpp trial.cpp rows/*.cpp)
lacuna_add_tests(lacuna_op_rows lacuna_test_harness)
