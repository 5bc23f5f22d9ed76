file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cc)
file(GLOB testing_sources CONFIGURE_DEPENDS src/testing/*.cc)
file(GLOB stored_formats CONFIGURE_DEPENDS ../proto/*.proto)
list(REMOVE_ITEM sources ${testing_sources})

add_library(piste STATIC ${sources})
add_library(piste::piste ALIAS piste)
piste_add_protobuf(piste ${stored_formats})

# The status page's files are compiled in.
foreach(name index.html status.css status.js icon.svg)
  file(READ src/monitor/page/${name} ${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/monitor/page/${name})
endforeach()
configure_file(src/monitor/page_files.h.in piste_generated/monitor/page_files.h @ONLY)

find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(PISTE_PROTOC_INCLUDE google/protobuf/compiler/parser.h)
if(NOT PISTE_PROTOC_INCLUDE)
  message(FATAL_ERROR "piste needs protobuf's parser. On Debian: apt-get install libprotoc-dev")
endif()

include(GNUInstallDirs)
target_compile_features(piste PUBLIC cxx_std_20)
set_target_properties(piste PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(piste PRIVATE -fno-semantic-interposition)
set_source_files_properties(src/service/settings/flags.cc PROPERTIES
  COMPILE_DEFINITIONS PISTE_VERSION="${PROJECT_VERSION}")
target_include_directories(piste
  PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
         "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>"
  PRIVATE src)

set(piste_private_libraries
  absl::any_invocable absl::cleanup absl::flat_hash_map absl::hash absl::random_random absl::statusor
  absl::strings fmt::fmt piste::rdkafka piste::rocksdb piste::zookeeper spdlog::spdlog
  piste::avro piste::curl piste::microhttpd piste::yaml simdjson::simdjson Threads::Threads)
target_link_libraries(piste
  PUBLIC absl::status absl::statusor absl::time piste::prometheus protobuf::libprotobuf
  PRIVATE ${piste_private_libraries} "$<BUILD_INTERFACE:CLI11::CLI11>"
          "$<BUILD_INTERFACE:nlohmann_json::nlohmann_json>")

# librdkafka allocates each record on one thread and frees it on another, at which glibc is slow.
if(PISTE_MIMALLOC)
  target_link_libraries(piste PRIVATE piste::mimalloc)
endif()

# For piste's own tests, which see its inner headers.
add_library(piste_internals INTERFACE)
target_include_directories(piste_internals INTERFACE src)
target_link_libraries(piste_internals INTERFACE piste ${piste_private_libraries})

add_library(piste_testing STATIC ${testing_sources})
add_library(piste::testing ALIAS piste_testing)
set_target_properties(piste_testing PROPERTIES EXPORT_NAME testing POSITION_INDEPENDENT_CODE ON)
target_link_libraries(piste_testing PUBLIC piste PRIVATE "$<BUILD_INTERFACE:piste_internals>")
