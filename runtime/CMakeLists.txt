add_library(piste STATIC
  src/codec/avro/avro_body.cc
  src/codec/avro/from_json.cc
  src/codec/avro/schema.cc
  src/codec/avro/to_json.cc
  src/codec/builtin_codecs.cc
  src/codec/json/document.cc
  src/codec/json/from_wire.cc
  src/codec/json/json_body.cc
  src/codec/json/mapping.cc
  src/codec/json/shape.cc
  src/codec/json/to_wire.cc
  src/codec/protobuf_body.cc
  src/codec/times.cc
  src/codec/transcoders.cc
  src/disk/database.cc
  src/disk/file_access.cc
  src/disk/key_space.cc
  src/disk/locked_folder.cc
  src/disk/merge_policy.cc
  src/disk/merger.cc
  src/disk/rocks_disk.cc
  src/disk/sorted_rows.cc
  src/disk/store.cc
  src/disk/tuning.cc
  src/engine/assignment.cc
  src/engine/cache_keeper.cc
  src/engine/call.cc
  src/engine/caller.cc
  src/engine/claims.cc
  src/engine/crew.cc
  src/engine/database_keeper.cc
  src/engine/database_progress.cc
  src/engine/database_replay.cc
  src/engine/dead_letter.cc
  src/engine/end_watch.cc
  src/engine/ending.cc
  src/engine/failures.cc
  src/engine/feed.cc
  src/engine/fleet.cc
  src/engine/inputs.cc
  src/engine/instance.cc
  src/engine/join_check.cc
  src/engine/local_copy.cc
  src/engine/memory_budget.cc
  src/engine/offset_copier.cc
  src/engine/partition_clock.cc
  src/engine/replica.cc
  src/engine/roster.cc
  src/engine/scan.cc
  src/engine/shares.cc
  src/engine/slot.cc
  src/engine/spread.cc
  src/engine/takeover.cc
  src/engine/task.cc
  src/engine/timekeeper.cc
  src/engine/view_link.cc
  src/engine/view_loader.cc
  src/engine/view_rows.cc
  src/engine/views.cc
  src/engine/worker.cc
  src/engine/writer.cc
  src/group/appender.cc
  src/group/attendance.cc
  src/group/board.cc
  src/group/fleet_topic.cc
  src/group/group_ownership.cc
  src/group/membership.cc
  src/group/roll_call.cc
  src/group/will.cc
  src/host/detached.cc
  src/host/memory_limit.cc
  src/host/session_file.cc
  src/host/state_folder.cc
  src/host/watcher.cc
  src/host/will.cc
  src/kafka/admin.cc
  src/kafka/client.cc
  src/kafka/consumer_group.cc
  src/kafka/kafka_log.cc
  src/kafka/options.cc
  src/kafka/producer.cc
  src/kafka/reader.cc
  src/registry/http.cc
  src/registry/remote_registry.cc
  src/registry/schema_files.cc
  src/registry/schemas.cc
  src/service/app.cc
  src/service/apportion.cc
  src/service/draft.cc
  src/service/driver.cc
  src/service/flags.cc
  src/service/formats.cc
  src/service/joins.cc
  src/service/logging.cc
  src/service/provision.cc
  src/service/runtime.cc
  src/service/settings.cc
  src/service/signals.cc
  src/service/worker_thread.cc
  src/state/agenda.cc
  src/state/journal_keys.cc
  src/state/journaled_rows.cc
  src/state/journaled_state.cc
  src/state/pages.cc
  src/state/passed_records.cc
  src/state/record_queue.cc
  src/state/row_arena.cc
  src/state/row_backing.cc
  src/state/row_index.cc
  src/state/row_store.cc
  src/state/row_undo.cc
  src/state/timetable.cc
  src/zookeeper/brokers.cc
  src/zookeeper/ephemeral_ownership.cc
  src/zookeeper/layout.cc
  src/zookeeper/mirror.cc
  src/zookeeper/pipeline.cc
  src/zookeeper/session.cc
  src/zookeeper/standing.cc
  src/zookeeper/will.cc)
add_library(piste::piste ALIAS piste)
piste_add_protobuf(piste
  ../proto/piste_cache.proto
  ../proto/piste_claims.proto
  ../proto/piste_database.proto
  ../proto/piste_fleet.proto
  ../proto/piste_group.proto
  ../proto/piste_journal.proto
  ../proto/piste_zookeeper.proto)

find_package(CLI11 REQUIRED)
find_path(PISTE_PROTOC_INCLUDE google/protobuf/compiler/parser.h)
if(NOT PISTE_PROTOC_INCLUDE)
  message(FATAL_ERROR "piste needs protobuf's parser. On Debian: apt-get install libprotoc-dev")
endif()

include(GNUInstallDirs)
target_compile_features(piste PUBLIC cxx_std_20)
set_target_properties(piste PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(piste PRIVATE -fno-semantic-interposition)
target_include_directories(piste
  PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
         "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>"
  PRIVATE src)

set(piste_private_libraries
  absl::any_invocable absl::cleanup absl::flat_hash_map absl::hash absl::random_random absl::statusor
  absl::strings fmt::fmt piste::rdkafka piste::rocksdb piste::zookeeper spdlog::spdlog
  piste::avro piste::curl simdjson::simdjson Threads::Threads)
target_link_libraries(piste
  PUBLIC absl::status absl::statusor absl::time protobuf::libprotobuf
  PRIVATE ${piste_private_libraries} "$<BUILD_INTERFACE:CLI11::CLI11>")

# librdkafka allocates each record on one thread and frees it on another, at which glibc is slow.
if(PISTE_MIMALLOC)
  target_link_libraries(piste PRIVATE piste::mimalloc)
endif()

# For piste's own tests, which see its inner headers.
add_library(piste_internals INTERFACE)
target_include_directories(piste_internals INTERFACE src)
target_link_libraries(piste_internals INTERFACE piste ${piste_private_libraries})

add_library(piste_testing STATIC
  src/testing/crash_check.cc
  src/testing/memory_disk.cc
  src/testing/memory_kafka.cc
  src/testing/memory_log.cc
  src/testing/memory_ownership.cc
  src/testing/memory_process.cc
  src/testing/sandbox.cc
  src/testing/test_app.cc)
add_library(piste::testing ALIAS piste_testing)
set_target_properties(piste_testing PROPERTIES EXPORT_NAME testing POSITION_INDEPENDENT_CODE ON)
target_link_libraries(piste_testing PUBLIC piste PRIVATE "$<BUILD_INTERFACE:piste_internals>")
