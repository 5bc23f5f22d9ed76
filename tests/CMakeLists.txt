find_package(GTest REQUIRED)
include(GoogleTest)

add_library(test_messages STATIC)
piste_add_protobuf(test_messages proto2_messages.proto proto3_messages.proto)
target_link_libraries(test_messages PUBLIC protobuf::libprotobuf)

# What every test links to. Optimising the tests themselves would cost more time than it saves.
add_library(test_base INTERFACE)
target_include_directories(test_base INTERFACE . "${PROJECT_SOURCE_DIR}/examples")
target_compile_options(test_base INTERFACE -O0)
target_link_libraries(test_base INTERFACE piste_internals piste::testing payments_proto
                                          test_messages GTest::gmock)

# An app that tests run as a process, made from the example of balances.
function(add_bank name source)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}/examples")
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE payments_proto piste::piste)
endfunction()

add_subdirectory(unit)
add_subdirectory(formats)
add_subdirectory(simulator)
add_subdirectory(real)
add_subdirectory(producer)
add_subdirectory(command)
add_subdirectory(admin)
add_subdirectory(replay)
add_subdirectory(events)
add_subdirectory(settings)
add_subdirectory(monitor)
add_subdirectory(ledger)
add_subdirectory(interop)
add_subdirectory(package)
