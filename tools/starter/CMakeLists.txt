cmake_minimum_required(VERSION 3.25)
project(@NAME@ CXX)

find_package(piste REQUIRED)
find_package(GTest REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

add_library(messages STATIC)
piste_add_protobuf(messages messages.proto)
target_link_libraries(messages PUBLIC piste::piste)

add_executable(service main.cc)
set_target_properties(service PROPERTIES OUTPUT_NAME @NAME@)
target_link_libraries(service PRIVATE messages)

enable_testing()
add_executable(service_test balances_test.cc)
set_target_properties(service_test PROPERTIES OUTPUT_NAME @NAME@_test)
target_link_libraries(service_test PRIVATE messages piste::testing GTest::gtest_main)
add_test(NAME balances COMMAND service_test)
