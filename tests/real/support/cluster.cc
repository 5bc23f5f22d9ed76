#include "support/cluster.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <random>
#include <utility>

#include "support/await.h"
#include "support/child.h"

namespace piste::real {
namespace {

std::mt19937_64& Random() {
  thread_local std::mt19937_64 random(uint64_t{std::random_device()()} << 32 |
                                      std::random_device()());
  return random;
}

int ActOnServers(const std::string& action, const std::string& kind) {
  return Child({CLUSTER_PROGRAM, action, "--dir", ClusterVariable("PISTE_CLUSTER"), kind}).Wait();
}

}  // namespace

std::string ClusterVariable(const char* name) {
  const char* value = std::getenv(name);
  if (value != nullptr && *value != '\0') return value;
  throw std::runtime_error(
      fmt::format("{} is not set. Run the tests under `tools/cluster/cluster run --`", name));
}

std::string UniqueName() { return fmt::format("t{:016x}", Random()()); }

std::string RandomBytes(size_t size) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(Random()());
  return bytes;
}

std::unique_ptr<zookeeper::Session> ConnectAsStranger() {
  return Must(zookeeper::Session::Connect({ZooKeeperServers(), std::chrono::seconds(20)},
                                          [](const std::string&) {}));
}

Outage::Outage(const std::string& fault, std::string kind)
    : cure_(fault == "freeze" ? "thaw" : "start"), kind_(std::move(kind)) {
  if (ActOnServers(fault, kind_) != 0)
    throw std::runtime_error(fmt::format("cannot {} {}", fault, kind_));
}

Outage::~Outage() { EXPECT_EQ(ActOnServers(cure_, kind_), 0) << kind_ << " is still away"; }

}  // namespace piste::real
