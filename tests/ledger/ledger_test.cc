// The totals in PostgreSQL and the published ones are both exact, whatever happens at any step.
#include <fmt/core.h>

#include "postgres_server.h"
#include "support/bank.h"
#include "support/proxy.h"

namespace piste::real {
namespace {

using ::testing::HasSubstr;

class Ledger : public Bank {
 protected:
  Child Launch(const Flags& flags = {}) const { return Child(Command(LEDGER_PROGRAM, flags)); }

  // See scripted_ledger.cc.
  Child LaunchScripted(const std::string& step = "", int signal = 0, Flags flags = {}) const {
    flags.insert(flags.end(), {kShortSession, "--set=checkpoint.linger=5ms", "--set=app.at=" + step,
                               fmt::format("--set=app.signal={}", signal)});
    return Child(Command(SCRIPTED_LEDGER_PROGRAM, flags));
  }

  void KillAt(const std::string& step) const {
    ASSERT_EQ(LaunchScripted(step, SIGKILL).Wait(), 128 + SIGKILL) << step;
  }

  static size_t Stored() {
    return std::stoul(PostgresServer::Query("SELECT coalesce(sum(count), 0) FROM totals")[0][0]);
  }

  void AwaitExact() {
    Await("the database to hold every payment", [&] { return Stored() >= payments(); });
    ExpectExact();
  }

  void ExpectExact() {
    Postgres::Rows totals;
    for (const auto& [account, history] : expected()) {
      const auto [count, cents] = history.back();
      totals.push_back({account, std::to_string(count), std::to_string(cents)});
    }
    EXPECT_EQ(PostgresServer::Query("SELECT account, count, cents FROM totals ORDER BY 1"), totals);
    ExpectEachCountedOnce();
  }

  void FinishAndExpectExact(Flags flags = {}) {
    flags.emplace_back("--until-end");
    ASSERT_EQ(Launch(flags).Wait(), 0);
    ExpectExact();
  }

  // Until the connection closes, a Flush waits inside the server.
  static Postgres BlockWrites() {
    Postgres blocker = PostgresServer::Connect();
    Must(blocker.Query("BEGIN"));
    Must(blocker.Query("LOCK totals IN EXCLUSIVE MODE"));
    return blocker;
  }

  static void AwaitBlockedWrites(size_t count) {
    Await("a Flush to wait for the lock", [&] {
      return PostgresServer::Query("SELECT FROM pg_locks WHERE NOT granted").size() >= count;
    });
  }

  PostgresServer postgres_;
};

TEST_F(Ledger, IsExactThroughSigkillAtEachStep) {
  for (const char* step : {"before Flush", "after Restore", "in Process", "after Flush"}) {
    SCOPED_TRACE(step);
    Pay(50);
    KillAt(step);
    FinishAndExpectExact();
  }
}

TEST_F(Ledger, IsExactThroughSigkillInsideTheKafkaCommit) {
  Proxy proxy(Brokers());
  Child owner = LaunchScripted("", 0, {"--brokers=" + proxy.address()});
  Pay(50);
  AwaitExact();
  const size_t before = payments();
  proxy.Trap(IsEndTxn, Proxy::Fate::kHold);
  kafka_.Send(input_, Payments(50, 0));
  proxy.AwaitCatch();
  owner.End(SIGKILL);
  EXPECT_EQ(Stored(), before);
  FinishAndExpectExact();
}

TEST_F(Ledger, IsExactThroughSigkillInsideFlush) {
  Pay(50);
  {
    const Postgres blocker = BlockWrites();
    Child owner = Launch({kShortSession});
    AwaitBlockedWrites(1);
    owner.End(SIGKILL);
  }
  // The dead owner's statement now goes on.
  Await("the late Flush", [] { return Stored() > 0; });
  Pay(50);
  FinishAndExpectExact();
}

TEST_F(Ledger, CatchesUpFromABackupThroughSigkillInTheReplay) {
  const Flags dead_letters{"--set=on_error=dead_letter"};
  Pay(20);
  FinishAndExpectExact();
  PostgresServer::Query("CREATE TABLE old_totals AS TABLE totals");
  PostgresServer::Query("CREATE TABLE old_positions AS TABLE positions");
  // One does not decode, and the database refuses the other's account.
  kafka_.Send(input_, {{.key = "0-1", .value = "\xff"}, {.key = "\xff", .value = ""}});
  for (int checkpoint = 0; checkpoint < 2; ++checkpoint) {
    Pay(20);
    FinishAndExpectExact(dead_letters);
  }
  PostgresServer::Query("DROP TABLE totals, positions");
  PostgresServer::CreateTables();
  PostgresServer::Query("INSERT INTO totals TABLE old_totals");
  PostgresServer::Query("INSERT INTO positions TABLE old_positions");

  for (const char* step : {"in Process", "before Flush", "after Flush"}) KillAt(step);
  FinishAndExpectExact();
  EXPECT_EQ(kafka_.Read(name_ + ".ledger.dead-letters", 2).size(), 2U);
}

TEST_F(Ledger, WaitsOutAnOutageAndAHangingDatabase) {
  Child owner = LaunchScripted();
  Pay(50);
  AwaitExact();

  postgres_.Crash();
  Pay(50);
  owner.AwaitOutput("Trying again");
  postgres_.Start();
  AwaitExact();
  {
    const Postgres blocker = BlockWrites();
    Pay(50);
    // Those that have timed out go on waiting in the server.
    AwaitBlockedWrites(kPartitions + 1);
  }
  AwaitExact();
  EXPECT_EQ(owner.End(SIGTERM), 0);
}

TEST_F(Ledger, AFrozenOwnerIsRefusedAndBecomesAStandby) {
  for (const std::string call : {"Flush", "Restore"}) {
    SCOPED_TRACE(call);
    kafka_.Send(input_, Payments(50, 0));
    Child sleeper = LaunchScripted("before " + call, SIGSTOP, {"--partition=0"});
    sleeper.AwaitFrozen();
    Child successor = Launch({"--partition=0"});
    kafka_.Send(input_, Payments(50, 0));
    AwaitExact();

    sleeper.Signal(SIGCONT);
    sleeper.AwaitOutput(fmt::format("waiting for process {} on ", successor.pid()));
    EXPECT_THAT(sleeper.output(), HasSubstr(call + " failed: the database holds a"));
    ExpectExact();
    EXPECT_EQ(successor.End(SIGTERM), 0);
    kafka_.Send(input_, Payments(50, 0));
    AwaitExact();
    EXPECT_EQ(sleeper.End(SIGTERM), 0);
    EXPECT_EQ(sleeper.Count("stopped"), 0);
  }
}

TEST_F(Ledger, SigtermFlushes) {
  // The linger holds the checkpoint back too.
  Child owner = Launch({"--set=checkpoint.interval=100s", "--set=checkpoint.linger=100s"});
  kafka_.Send(input_, Payments(1, 0));
  AwaitExact();
  // A new account is looked up, which shows that its payment has been processed.
  const auto last_lookup = [] {
    return PostgresServer::Query(
        "SELECT FROM pg_stat_activity WHERE state = 'idle' AND query LIKE '%SELECT cents%'");
  };
  kafka_.Send(input_, Payments(1, 0));
  Await("the payment to be processed", [&] { return !last_lookup().empty(); });
  EXPECT_EQ(Stored(), 1U);
  EXPECT_EQ(owner.End(SIGTERM), 0);
  ExpectExact();
}

}  // namespace
}  // namespace piste::real
