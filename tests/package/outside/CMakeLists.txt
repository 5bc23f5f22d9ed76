# A user's project. It takes piste from PISTE_GIT_URL if that is given, and else as installed.
cmake_minimum_required(VERSION 3.25)
project(outside CXX)

if(PISTE_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(piste GIT_REPOSITORY "${PISTE_GIT_URL}" GIT_TAG "${PISTE_GIT_TAG}")
  FetchContent_MakeAvailable(piste)
else()
  find_package(piste 0.1 REQUIRED)
endif()

add_executable(outside main.cc)
piste_add_protobuf(outside tally.proto)
target_link_libraries(outside PRIVATE piste::piste piste::testing)
