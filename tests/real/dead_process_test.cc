// A dead process's session is ended at once, and a live one's never.
#include <absl/cleanup/cleanup.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "support/await.h"
#include "support/child.h"
#include "support/cluster.h"
#include "support/proxy.h"
#include "support/watcher.h"
#include "zookeeper/will.h"

namespace piste::real {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// The longest that the cluster grants.
constexpr std::chrono::milliseconds kSessionTimeout(30'000);
constexpr const char* kEnded = "ended the session of a process that died";

// Fails if it was the session timeout that brought the condition about.
void AwaitSoon(const std::string& what, absl::FunctionRef<bool()> condition) {
  const auto start = Clock::now();
  Await(what, condition);
  EXPECT_TRUE(Clock::now() - start < kSessionTimeout / 2) << what << " came late";
}

std::vector<fs::path> FilesIn(const fs::path& folder) {
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

class DeadProcess : public ::testing::Test {
 protected:
  ~DeadProcess() override { fs::remove_all(root_); }

  Child Launch(int partition, const fs::path& folder,
               const std::string& address = ZooKeeperServers()) const {
    return Child({SEAT_HOLDER_PROGRAM, address, app_, folder, std::to_string(partition),
                  std::to_string(kSessionTimeout.count())});
  }

  // Empty if it is free.
  std::string Seat(int partition) const {
    const auto node = stranger_->Read(fmt::format("/piste/{}/processor/{}", app_, partition));
    return absl::IsNotFound(node.status()) ? "" : Must(node).data;
  }
  bool Holds(const Child& holder, int partition) const {
    return Seat(partition).find(fmt::format("\"pid\":{},", holder.pid())) != std::string::npos;
  }
  void AwaitSeated(const Child& holder, int partition = 0) const {
    AwaitSoon("the seat", [&] { return Holds(holder, partition); });
  }
  void AwaitFree() const {
    AwaitSoon("a free seat", [&] { return Seat(0).empty(); });
  }

  // Leaves the seat taken, and gives the holder's file.
  fs::path DieWithWatcher(int partition, const fs::path& folder) const {
    Child holder = Launch(partition, folder);
    AwaitSeated(holder, partition);
    KillWithWatcher(holder);
    EXPECT_TRUE(Holds(holder, partition));
    return FilesIn(folder).at(0);
  }

  // Does all that a successor does, and gives the credentials of the sessions that it would end.
  static std::vector<std::string> Dead(const fs::path& folder,
                                       const std::string& servers = ZooKeeperServers()) {
    std::vector<std::string> dead;
    host::EndSessionsOfTheDead(folder, servers, [&](const std::string& credentials) {
      dead.push_back(credentials);
      return true;
    });
    return dead;
  }

  const std::string app_ = UniqueName();
  const fs::path root_ = fs::temp_directory_path() / app_;
  const fs::path folder_ = root_ / "sessions";
  const std::unique_ptr<zookeeper::Session> stranger_ = ConnectAsStranger();
};

TEST_F(DeadProcess, TheWatcherOutlivesSignalsToTheGroupAndEndsTheSession) {
  for (const int signal : {SIGKILL, SIGTERM}) {
    Child holder = Launch(0, folder_);
    AwaitSeated(holder);
    const fs::path watcher = WatcherOf(holder);
    // As a service manager does.
    kill(std::stoi(watcher.filename()), SIGTERM);
    kill(-holder.pid(), signal);
    AwaitFree();
    AwaitExit(watcher, holder);
  }
}

TEST_F(DeadProcess, TheWatcherIsNoChildHoldsNothingAndGoesAfterACleanStop) {
  Child holder = Launch(0, folder_);
  AwaitSeated(holder);
  const fs::path watcher = WatcherOf(holder);
  for (const fs::path& file : FilesIn(watcher / "fd")) {
    EXPECT_THAT(fs::read_symlink(file).string(),
                ::testing::AnyOf("/dev/null", HasSubstr("memfd:piste-watcher")));
  }
  EXPECT_EQ(fs::status(root_).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(FilesIn(folder_).at(0)).permissions(),
            fs::perms::owner_read | fs::perms::owner_write);

  EXPECT_EQ(holder.End(SIGHUP), 0);
  EXPECT_EQ(holder.output(), "no children\n");
  AwaitExit(watcher, holder);
  EXPECT_THAT(FilesIn(folder_), IsEmpty());
}

TEST_F(DeadProcess, TheWatcherGoesWhenZooKeeperIsAway) {
  Proxy proxy(ZooKeeperServers());
  Child holder = Launch(0, folder_, proxy.address());
  AwaitSeated(holder);
  const fs::path watcher = WatcherOf(holder);
  proxy.Cut(true);
  holder.End(SIGKILL);
  AwaitExit(watcher, holder);
  EXPECT_TRUE(Holds(holder, 0));
}

TEST_F(DeadProcess, AForkedChildDoesNotHideTheDeath) {
  Child holder = Launch(0, folder_);
  AwaitSeated(holder);
  holder.Signal(SIGUSR1);
  holder.AwaitOutput("forked");
  const absl::Cleanup end_child = [&] { kill(-holder.pid(), SIGKILL); };
  holder.End(SIGKILL);
  AwaitFree();
}

TEST_F(DeadProcess, AnExecCountsAsDeath) {
  Child holder = Launch(0, folder_);
  AwaitSeated(holder);
  holder.Signal(SIGUSR2);
  AwaitFree();
  EXPECT_EQ(holder.End(SIGKILL), 128 + SIGKILL);
}

TEST_F(DeadProcess, TheWatcherNeedsNoFolder) {
  fs::create_directory(root_);
  std::ofstream(folder_) << "in the way";
  Child holder = Launch(0, folder_);
  AwaitSeated(holder);
  EXPECT_THAT(holder.output(), HasSubstr("a restart after a crash may wait"));
  holder.End(SIGKILL);
  AwaitFree();
}

TEST_F(DeadProcess, WatcherAndFileFollowASessionThatIsReplaced) {
  Proxy proxy(ZooKeeperServers());
  Child holder = Launch(0, folder_, proxy.address());
  AwaitSeated(holder);
  const std::string text = Contents(FilesIn(folder_).at(0));
  const std::string credentials = text.substr(text.size() - stranger_->credentials().size());
  proxy.Cut(true);
  Must(zookeeper::Session::End(ZooKeeperServers(), credentials, {}));
  AwaitFree();
  fs::remove_all(root_);
  proxy.Cut(false);

  AwaitSeated(holder);
  EXPECT_THAT(Contents(FilesIn(folder_).at(0)), Not(HasSubstr(credentials)));
  holder.End(SIGKILL);
  AwaitFree();
}

TEST_F(DeadProcess, ASuccessorEndsTheSessionWhenTheWatcherDiedToo) {
  const fs::path file = DieWithWatcher(0, folder_);
  Child successor = Launch(0, folder_);
  AwaitSeated(successor);
  successor.AwaitOutput(kEnded);
  Await("the file's removal", [&] { return !fs::exists(file); });
}

TEST_F(DeadProcess, AFrozenOwnerIsLeftAloneEvenFromACopyOfItsFolder) {
  Child sleeper = Launch(0, folder_);
  AwaitSeated(sleeper);
  const auto node = [&] { return stranger_->Read("/piste/" + app_ + "/processor/0"); };
  const int64_t created = Must(node()).created;
  sleeper.Signal(SIGSTOP);
  sleeper.AwaitFrozen();

  EXPECT_THAT(Dead(folder_), IsEmpty());
  fs::copy(folder_, root_ / "copy");
  EXPECT_THAT(Dead(root_ / "copy"), IsEmpty());
  Child other = Launch(1, folder_);
  AwaitSeated(other, 1);
  EXPECT_EQ(other.End(SIGHUP), 0);
  EXPECT_EQ(Must(node()).created, created);
}

TEST_F(DeadProcess, TwoAppsInOneProcessLeaveEachOtherAlone) {
  host::Will will(zookeeper::WillTerms({.address = ZooKeeperServers(), .sessions_folder = folder_}),
                  [](engine::Severity, const std::string&) {});
  will.Cover(stranger_->credentials());
  // The second look would succeed if the first had undone the lock.
  for (int look = 0; look < 2; ++look) EXPECT_THAT(Dead(folder_), IsEmpty());
  EXPECT_EQ(FilesIn(folder_).size(), 1U);
  will.Revoke();
}

TEST_F(DeadProcess, AFileOfAnotherHostOrOtherServersProvesNothing) {
  const fs::path file = DieWithWatcher(0, folder_);
  const std::string text = Contents(file);
  const Port other_servers;
  EXPECT_THAT(Dead(folder_, other_servers.address()), IsEmpty());
  std::ofstream(file) << std::string(text).replace(text.find("boot ") + 5, 1, "x");
  EXPECT_THAT(Dead(folder_), IsEmpty());
  std::ofstream(file) << text;
  EXPECT_EQ(Dead(folder_).size(), 1U);
}

TEST_F(DeadProcess, CorruptFilesEndNothingAndDoNotStopTheSuccessor) {
  const fs::path cut = DieWithWatcher(1, root_ / "cut");
  fs::resize_file(cut, fs::file_size(cut) - 1);
  const fs::path wrong = DieWithWatcher(2, root_ / "wrong");
  std::string text = Contents(wrong);
  ++text.back();
  std::ofstream(wrong) << text;
  DieWithWatcher(0, folder_);
  for (const fs::path& file : {cut, wrong}) fs::rename(file, folder_ / file.filename());
  std::ofstream(folder_ / "noise.session") << RandomBytes(100'000);
  std::ofstream(folder_ / "old.session").flush();
  fs::last_write_time(folder_ / "old.session",
                      fs::file_time_type::clock::now() - std::chrono::hours(25));
  fs::create_directory(folder_ / "folder.session");

  Child successor = Launch(0, folder_);
  AwaitSeated(successor);
  Await("its own file, the noise and the folder", [&] { return FilesIn(folder_).size() == 3; });
  EXPECT_EQ(successor.Count(kEnded), 1);
  EXPECT_NE(Seat(1), "");
  EXPECT_NE(Seat(2), "");
}

}  // namespace
}  // namespace piste::real
