add_executable(monitor_tests http_test.cc server_test.cc watch_test.cc)
target_link_libraries(monitor_tests PRIVATE real_support piste::curl GTest::gtest_main)
target_compile_definitions(monitor_tests PRIVATE BROWSE_PROGRAM="${CMAKE_CURRENT_SOURCE_DIR}/browse")

gtest_discover_tests(monitor_tests DISCOVERY_MODE PRE_TEST TEST_FILTER "-Http.*"
  PROPERTIES LABELS unit)
gtest_discover_tests(monitor_tests DISCOVERY_MODE PRE_TEST TEST_FILTER "Http.*"
  PROPERTIES LABELS real TIMEOUT 120)
