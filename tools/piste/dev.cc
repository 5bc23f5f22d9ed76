// piste dev up and down, which are those of tools/cluster.
#include <unistd.h>

#include <cerrno>

#include "frame/command.h"
#include "host/self_launch.h"
#include "shipped_files.h"

namespace piste::command {
namespace {

class ClusterCommand : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.takes_settings = false;
    syntax.Optional("--dir FOLDER", &folder_,
                    "Where the servers keep their data (or PISTE_CLUSTER). By default, in the "
                    "user's cache folder");
  }

 protected:
  // Replaces this process, and so returns only if it fails.
  absl::Status BecomeCluster(std::vector<std::string> words, const Console& console) const {
    if (folder_ == "") return Misuse("--dir needs a folder");
    const absl::StatusOr<std::filesystem::path> program = Shipped("cluster/cluster");
    if (!program.ok()) return program.status();
    // -B, or Python would leave files among the package's.
    words.insert(words.begin(), {"python3", "-B", *program, "--called=piste dev"});
    if (folder_) words.push_back("--dir=" + *folder_);
    if (console.json()) words.emplace_back("--json");
    execvp(words.front().c_str(), host::ExecArray(words).data());
    return absl::ErrnoToStatus(errno, "the local servers need python3, which cannot be run");
  }

 private:
  std::optional<std::string> folder_;
};

class Up final : public ClusterCommand {
 public:
  void Declare(Syntax& syntax) override {
    ClusterCommand::Declare(syntax);
    syntax.Optional("--kafka VERSION", &version_, "Such as 3.9.1, in place of the usual one");
  }

  absl::Status Run(const service::Settings& /*settings*/, Console& console) override {
    std::vector<std::string> words{"up"};
    if (version_) words.push_back("--kafka=" + *version_);
    if (isatty(STDOUT_FILENO) != 0 && !console.json())
      console.Note("To have this shell use the servers, run: eval \"$(piste dev up)\"");
    return BecomeCluster(words, console);
  }

 private:
  std::optional<std::string> version_;
};

class Down final : public ClusterCommand {
 public:
  absl::Status Run(const service::Settings& /*settings*/, Console& console) override {
    return BecomeCluster({"down"}, console);
  }
};

const Group kDev("dev", "Run a throwaway Kafka and ZooKeeper on loopback");
const Subcommand<Up> kUp("dev up", "Start them, and print the variables that name them");
const Subcommand<Down> kDown("dev down", "Stop them, and delete their data");

}  // namespace
}  // namespace piste::command
