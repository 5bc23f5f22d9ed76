#include "zookeeper/epee.h"

#include <absl/strings/numbers.h>

#include "errors.h"

namespace piste::zookeeper {
namespace {

// A node is a JSON number: the last offset that was processed.
absl::Status ReadTopic(Session& session, const std::string& folder, const std::string& topic,
                       engine::Offsets& offsets) {
  PISTE_ASSIGN_OR_RETURN(const Session::Names names, session.Children(folder));
  for (const std::string& name : names) {
    const std::string path = fmt::format("{}/{}", folder, name);
    PISTE_ASSIGN_OR_RETURN(const Session::Node node, session.Read(path));
    int32_t partition = 0;
    int64_t last = 0;
    if (!absl::SimpleAtoi(name, &partition) || partition < 0 ||
        !absl::SimpleAtoi(node.data, &last) || last < -1 || last == INT64_MAX) {
      return absl::FailedPreconditionError(
          fmt::format("the node {} is not as Epee writes it: named for a partition, and holding an "
                      "offset as a JSON number",
                      path));
    }
    offsets[{topic, partition}] = last + 1;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<engine::Offsets> ReadEpeeOffsets(const Options& options, const std::string& client) {
  if (options.address.empty()) {
    return absl::InvalidArgumentError(
        "no ZooKeeper is named. Give --zookeeper HOST:PORT, or set ZOOKEEPER_SERVERS");
  }
  PISTE_ASSIGN_OR_RETURN(const std::unique_ptr<Session> session,
                         Session::Connect(options, [](const std::string&) {}));
  const std::string folder = "/epee/" + client;
  const absl::StatusOr<Session::Names> topics = session->Children(folder);
  if (absl::IsNotFound(topics.status())) {
    return absl::NotFoundError(fmt::format("ZooKeeper at {} has no node {}. Check the client id",
                                           options.address, folder));
  }
  if (!topics.ok()) return topics.status();
  engine::Offsets offsets;
  for (const std::string& topic : *topics)
    PISTE_RETURN_IF_ERROR(ReadTopic(*session, fmt::format("{}/{}", folder, topic), topic, offsets));
  return offsets;
}

}  // namespace piste::zookeeper
