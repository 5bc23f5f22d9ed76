# The commands that change an app: on the servers in memory, and as users run them.
add_executable(admin_tests changes_test.cc interruption_test.cc mishaps_test.cc)
target_link_libraries(admin_tests PRIVATE scene GTest::gtest_main)
gtest_discover_tests(admin_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit)

add_bank(renamed_bank renamed_bank.cc)

add_executable(real_admin_tests real_test.cc)
target_link_libraries(real_admin_tests PRIVATE command_support GTest::gtest_main)
target_compile_definitions(real_admin_tests PRIVATE
  RENAMED_BANK_PROGRAM="$<TARGET_FILE:renamed_bank>")
add_dependencies(real_admin_tests balances renamed_bank)
gtest_discover_tests(real_admin_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
  PROPERTIES LABELS real TIMEOUT 120)
