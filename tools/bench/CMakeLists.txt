add_library(customers_proto STATIC)
piste_add_protobuf(customers_proto customers.proto)
target_link_libraries(customers_proto PUBLIC protobuf::libprotobuf)

add_executable(plain_loop plain_loop.cc)
target_link_libraries(plain_loop PRIVATE load_source customers_proto)

add_executable(format_loop format_loop.cc)
target_link_libraries(format_loop PRIVATE load_source piste::avro absl::time)

add_executable(piste_job piste_job.cc)
target_link_libraries(piste_job PRIVATE piste::piste load_source customers_proto)

add_executable(producer_job producer_job.cc)
target_link_libraries(producer_job PRIVATE piste::piste load_source)

add_executable(slow_job slow_job.cc)
target_link_libraries(slow_job PRIVATE piste::piste payments_proto)

add_executable(feature_job feature_job.cc)
target_link_libraries(feature_job PRIVATE piste::piste payments_proto)

add_executable(kit_job kit_job.cc)
target_include_directories(kit_job PRIVATE "${PROJECT_SOURCE_DIR}/examples")
target_link_libraries(kit_job PRIVATE piste::testing payments_proto)

add_executable(feature_check feature_check.cc)
target_link_libraries(feature_check PRIVATE load_client payments_proto)

add_custom_target(bench_programs)
add_dependencies(bench_programs payments piste_job plain_loop format_loop feature_job
                 feature_check producer_job slow_job kit_job piste_command)
if(TARGET ledger)
  add_dependencies(bench_programs ledger)
endif()
