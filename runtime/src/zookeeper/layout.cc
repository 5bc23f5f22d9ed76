#include "zookeeper/layout.h"

#include <absl/strings/numbers.h>
#include <unistd.h>

#include <map>

#include "host/names.h"
#include "piste_zookeeper.pb.h"
#include "state/journal_keys.h"
#include "stored_json.h"

namespace piste::zookeeper {
namespace {

using Kind = Session::Write::Kind;

std::string EncodeOwner(const std::string& member) {
  stored::Owner owner;
  owner.set_format(state::kFormat);
  owner.set_host(host::HostName());
  owner.set_pid(getpid());
  owner.set_member(member);
  return ToStoredJson(owner);
}

engine::Seat DecodeOwner(const std::string& json) {
  stored::Owner owner;
  if (!FromStoredJson(json, owner)) return {.holder = "a node that piste did not write"};
  return engine::Seat::HeldBy(owner.member(), owner.host(), owner.pid());
}

}  // namespace

Layout::Layout(const std::string& app)
    : app_("/piste/" + app + "/"),
      members_(app_ + "fleet.members"),
      self_(host::RandomName()),
      seat_data_(EncodeOwner(self_)) {}

std::set<std::string> Layout::Folders(const Wishes& wishes) const {
  std::set<std::string> folders{members_};
  for (const auto& [processor, partitions] : wishes.self->processors)
    folders.insert(app_ + processor);
  for (const engine::PartitionId& seat : wishes.seats) folders.insert(app_ + seat.processor);
  return folders;
}

std::optional<Session::Write> Layout::MemberWrite(const engine::Member& self,
                                                  const Nodes& nodes) const {
  Session::Write write{Kind::kSet, members_ + "/" + self_, engine::EncodeMember(self)};
  const auto node = nodes.find(write.path);
  if (node == nodes.end()) {
    write.kind = Kind::kCreateEphemeral;
  } else if (!node->second.ours || node->second.data == write.data) {
    // One that is not ours is of a session that we have given up, and goes when that expires.
    return std::nullopt;
  }
  return write;
}

std::vector<Session::Write> Layout::SeatWrites(const Wishes& wishes, const Nodes& nodes) const {
  std::vector<Session::Write> writes;
  for (const auto& [path, node] : nodes) {
    const auto seat = node.ours ? SeatAt(path) : std::nullopt;
    if (seat && !wishes.seats.contains(*seat)) writes.push_back({Kind::kDelete, path, ""});
  }
  for (const engine::PartitionId& seat : wishes.seats) {
    const std::string path = app_ + seat.ToString();
    if (!nodes.contains(path)) writes.push_back({Kind::kCreateEphemeral, path, seat_data_});
  }
  return writes;
}

engine::Fleet Layout::FleetIn(const Nodes& nodes, const engine::Member& self) const {
  engine::Fleet fleet{.self = self_};
  std::map<std::string, engine::Seat> owners;  // JSON is slow, and one owner has many seats.
  for (const auto& [path, node] : nodes) {
    const std::optional<engine::PartitionId> seat = SeatAt(path);
    if (seat && node.ours) {
      fleet.seats[*seat] = {.tenure = static_cast<uint64_t>(node.created), .member = self_};
    } else if (seat && self.processors.contains(seat->processor)) {
      if (!owners.contains(node.data)) owners[node.data] = DecodeOwner(node.data);
      fleet.seats[*seat] = owners[node.data];
    } else if (path.starts_with(members_)) {
      const std::string name = path.substr(members_.size() + 1);
      const std::optional<engine::Member> member = engine::DecodeMember(node.data);
      if (member && (name != self_ || node.ours)) fleet.members[name] = *member;
    }
  }
  return fleet;
}

std::optional<engine::PartitionId> Layout::SeatAt(const std::string& path) const {
  const size_t slash = path.rfind('/');
  const std::string name = path.substr(slash + 1);
  int32_t number = 0;
  if (path.starts_with(members_) || !absl::SimpleAtoi(name, &number) || number < 0 ||
      std::to_string(number) != name) {
    return std::nullopt;
  }
  return engine::PartitionId{path.substr(app_.size(), slash - app_.size()), number};
}

}  // namespace piste::zookeeper
