# The commands that change an app: on the servers in memory, and as users run them.
add_executable(admin_tests changes_test.cc interruption_test.cc mishaps_test.cc ../unit/scene.cc)
target_link_libraries(admin_tests PRIVATE test_base GTest::gtest_main)
gtest_discover_tests(admin_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit)

add_executable(renamed_bank renamed_bank.cc)
target_include_directories(renamed_bank PRIVATE "${PROJECT_SOURCE_DIR}/examples")
target_compile_options(renamed_bank PRIVATE -O0)
target_link_libraries(renamed_bank PRIVATE payments_proto piste::piste)

add_executable(real_admin_tests real_test.cc)
target_link_libraries(real_admin_tests PRIVATE command_support GTest::gtest_main)
target_compile_definitions(real_admin_tests PRIVATE
  RENAMED_BANK_PROGRAM="$<TARGET_FILE:renamed_bank>")
add_dependencies(real_admin_tests balances renamed_bank)
gtest_discover_tests(real_admin_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
  PROPERTIES LABELS real TIMEOUT 120)
