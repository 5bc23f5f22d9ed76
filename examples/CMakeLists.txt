add_library(payments_proto STATIC)
piste_add_protobuf(payments_proto balances/payments.proto)
target_link_libraries(payments_proto PUBLIC protobuf::libprotobuf)

add_executable(balances balances/main.cc)
target_link_libraries(balances PRIVATE payments_proto piste::piste)

add_executable(counter counter/main.cc)
piste_add_protobuf(counter counter/count.proto)
target_link_libraries(counter PRIVATE piste::piste)

add_library(orders_proto STATIC)
piste_add_protobuf(orders_proto order_book/orders.proto)
target_link_libraries(orders_proto PUBLIC protobuf::libprotobuf)

add_executable(order_book order_book/main.cc)
target_link_libraries(order_book PRIVATE orders_proto piste::piste)

add_subdirectory(ledger)
add_subdirectory(checkout)

add_library(alerts_proto STATIC)
piste_add_protobuf(alerts_proto fraud/alerts.proto)
target_link_libraries(alerts_proto PUBLIC protobuf::libprotobuf)

add_executable(fraud fraud/main.cc)
target_link_libraries(fraud PRIVATE alerts_proto payments_proto piste::piste)
