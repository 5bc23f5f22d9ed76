add_library(payments_proto STATIC)
piste_add_protobuf(payments_proto balances/payments.proto)
target_link_libraries(payments_proto PUBLIC protobuf::libprotobuf)

add_executable(balances balances/main.cc)
target_link_libraries(balances PRIVATE payments_proto piste::piste)

add_executable(counter counter/main.cc)
piste_add_protobuf(counter counter/count.proto)
target_link_libraries(counter PRIVATE piste::piste)
