add_executable(settings_tests settings_file_test.cc log_test.cc)
target_link_libraries(settings_tests PRIVATE test_base GTest::gtest_main)
target_compile_definitions(settings_tests PRIVATE DOCS="${PROJECT_SOURCE_DIR}/docs")
gtest_discover_tests(settings_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit)

add_bank(supervised_bank supervised_bank.cc)

add_executable(supervision_tests supervision_test.cc)
target_link_libraries(supervision_tests PRIVATE real_support GTest::gtest_main)
target_compile_definitions(supervision_tests PRIVATE
  SUPERVISED_BANK_PROGRAM="$<TARGET_FILE:supervised_bank>")
add_dependencies(supervision_tests supervised_bank)
gtest_discover_tests(supervision_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS real TIMEOUT 120)
