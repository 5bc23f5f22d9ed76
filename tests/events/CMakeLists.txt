find_package(nlohmann_json REQUIRED)

add_executable(event_tests conventions_test.cc handling_test.cc mending_test.cc replies_test.cc
                           "${PROJECT_SOURCE_DIR}/examples/checkout/checkout_test.cc")
target_link_libraries(event_tests PRIVATE scene checkout_proto nlohmann_json::nlohmann_json
                                          GTest::gtest_main)
target_compile_definitions(event_tests PRIVATE SCHEMAS="${CMAKE_CURRENT_SOURCE_DIR}/schemas")
gtest_discover_tests(event_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit)

add_executable(real_event_tests real_test.cc)
target_link_libraries(real_event_tests PRIVATE real_support GTest::gtest_main)
target_compile_definitions(real_event_tests PRIVATE
  SHOP_PROGRAM="$<TARGET_FILE:shop>" BILLING_PROGRAM="$<TARGET_FILE:billing>")
add_dependencies(real_event_tests shop billing)
gtest_discover_tests(real_event_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS real TIMEOUT 120)
