# piste beside Confluent's Python client, over a real broker.
add_executable(relay relay.cc)
piste_add_protobuf(relay schemas/proto/money.proto schemas/proto/orders-value.proto)
target_compile_options(relay PRIVATE -O0)
target_link_libraries(relay PRIVATE piste::piste)

add_executable(till till.cc)
target_compile_options(till PRIVATE -O0)
target_link_libraries(till PRIVATE checkout_proto piste::piste)

foreach(path test_events.Events test_interop.Command test_interop.Faults test_interop.Formats
             test_records.Records)
  string(REGEX REPLACE ".*[.]" "" suite "${path}")
  add_test(NAME Interop.${suite}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run" "$<TARGET_FILE_DIR:relay>" "${path}")
  # The first run also downloads the client.
  set_tests_properties(Interop.${suite} PROPERTIES LABELS real TIMEOUT 300)
endforeach()
