find_package(nlohmann_json REQUIRED)

add_executable(format_tests avro_test.cc fuzz_test.cc json_test.cc topics_test.cc)
piste_add_protobuf(format_tests everything.proto)
target_link_libraries(format_tests PRIVATE test_base nlohmann_json::nlohmann_json GTest::gtest_main)
gtest_discover_tests(format_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit)
