// payments: sends load to a balances job and judges its results.

#include <CLI/CLI.hpp>
#include <iostream>
#include <set>
#include <stdexcept>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "load/check.h"
#include "load/client.h"
#include "load/send.h"

namespace load {
namespace {

struct Arguments {
  std::vector<std::string> topics;
  std::string input;
  std::string output;
  int partitions = 0;
  int replicas = -1;
  bool compacted = false;
  bool so_far = false;
  Traffic traffic;
  int64_t count = 0;
  int64_t warm_up = 0;
  std::optional<int> partition;
  std::string key_prefix;
  double timeout = 60;

  Seconds patience() const { return Seconds(timeout); }
};

void AwaitRecords(Reader& reader, int64_t count, Seconds timeout) {
  const auto deadline = Clock::now() + timeout;
  for (int64_t seen = 0; seen < count; seen += reader.Poll([](const Record&) {})) {
    if (Clock::now() > deadline) {
      throw std::runtime_error(absl::StrCat("timed out after ", seen, " of ", count, " records"));
    }
  }
}

[[noreturn]] void PrintArrivals(Reader& reader) {
  while (true) {
    std::set<int> partitions;
    reader.Poll([&](const Record& record) { partitions.insert(record.partition); });
    const auto now =
        std::chrono::duration_cast<std::chrono::microseconds>(Clock::now().time_since_epoch());
    for (const int partition : partitions) std::cout << partition << " " << now.count() << "\n";
    std::cout << std::flush;
  }
}

void Print(const Verified& verified, const std::string& claim) {
  std::cout << verified.payments << " payments to " << verified.accounts << " accounts, "
            << verified.cents << " cents: " << claim << "\n";
}

void AddTimeout(CLI::App& command, Arguments& args, const std::string& meaning) {
  command.add_option("--timeout", args.timeout, meaning)
      ->capture_default_str()
      ->check(CLI::PositiveNumber);
}

void AddTraffic(CLI::App& command, Traffic& traffic) {
  command.add_option("--count", traffic.count, "Payments")->required()->check(CLI::PositiveNumber);
  command.add_option("--keys", traffic.keys, "Accounts")->required()->check(CLI::PositiveNumber);
  command.add_option("--time-step", traffic.time_step, "Date payments from 1970, so many ms apart")
      ->check(CLI::PositiveNumber);
  command.add_option("--rate", traffic.rate, "Payments a second")->check(CLI::PositiveNumber);
  command.add_option("--seed", traffic.seed, "Picks the payments")->capture_default_str();
  command.add_flag("--in-turn", traffic.in_turn, "Pay each account once before any twice");
}

void AddShape(CLI::App& command, Traffic& traffic) {
  const std::map<std::string, Format> formats{{"protobuf", Format::kProtobuf},
                                              {"framed", Format::kFramed},
                                              {"json", Format::kJson},
                                              {"avro", Format::kAvro},
                                              {"events", Format::kEvent}};
  CLI::Option* format = command.add_option("--format", traffic.format, "By default, protobuf")
                            ->transform(CLI::CheckedTransformer(formats));
  command.add_flag("--nested", traffic.nested, "Add nested messages")->excludes(format);
  command.add_flag("--tiny", traffic.tiny, "Values of about 10 bytes");
  command.add_flag("--skewed", traffic.skewed, "Pay the Nth account in proportion to 1/N");
  command.add_option("--note-bytes", traffic.note_bytes, "Lengthen each note to this");
  command.add_option("--key-bytes", traffic.key_bytes, "Lengthen each key to this");
  command.add_option("--compression", traffic.compression)->capture_default_str();
}

void AddTopicCommands(CLI::App& app, Arguments& args) {
  CLI::App* create = app.add_subcommand("create", "Create topics");
  create->add_option("topic", args.topics)->required();
  create->add_option("--partitions", args.partitions)->required()->check(CLI::PositiveNumber);
  create->add_option("--replicas", args.replicas, "By default, the cluster's");
  create->add_flag("--compacted", args.compacted);
  create->callback(
      [&] { CreateTopics(args.topics, args.partitions, args.replicas, args.compacted); });

  CLI::App* remove = app.add_subcommand("delete", "Delete topics, if they exist");
  remove->add_option("topic", args.topics)->required();
  remove->callback([&] { DeleteTopics(args.topics); });

  CLI::App* size = app.add_subcommand("size", "Print how many offsets a topic spans; 0 if absent");
  size->add_option("topic", args.input)->required();
  size->callback([&] { std::cout << TopicSize(args.input) << "\n"; });
}

void AddSendCommands(CLI::App& app, Arguments& args) {
  CLI::App* send = app.add_subcommand("send", "Send payments, until done or SIGTERM");
  send->add_option("topic", args.input)->required();
  AddTraffic(*send, args.traffic);
  AddShape(*send, args.traffic);
  send->callback([&] {
    const int64_t sent = Send(args.input, args.traffic);
    std::cout << "sent " << sent << " payments\n";
  });

  CLI::App* latency = app.add_subcommand("latency", "Time payments to their committed outputs");
  latency->add_option("input", args.input)->required();
  latency->add_option("output", args.output)->required();
  AddTraffic(*latency, args.traffic);
  latency->add_option("--warm-up", args.warm_up, "Leave out this many payments at the start");
  AddTimeout(*latency, args, "Seconds to wait for the next output");
  latency->callback([&] {
    const Latency seconds =
        MeasureLatency(args.input, args.output, args.traffic, args.warm_up, args.patience());
    std::cout << R"({"p50": )" << seconds.p50.count() << R"(, "p99": )" << seconds.p99.count()
              << R"(, "max": )" << seconds.max.count() << "}\n";
  });
}

void AddWaitCommands(CLI::App& app, Arguments& args) {
  CLI::App* await = app.add_subcommand("await", "Wait until enough committed records are readable");
  await->add_option("topic", args.output)->required();
  await->add_option("--count", args.count)->required();
  await->add_option("--partition", args.partition, "Count in this partition only");
  AddTimeout(*await, args, "Seconds to wait in all");
  await->callback([&] {
    Reader reader(args.output, args.partition);
    AwaitRecords(reader, args.count, args.patience());
  });

  CLI::App* watch = app.add_subcommand(
      "watch", "Print 'watching' at a topic's end, then 'committed' at its next committed record");
  watch->add_option("topic", args.output)->required();
  watch->add_option("--partition", args.partition, "Watch this partition only");
  AddTimeout(*watch, args, "Seconds to wait for the record");
  watch->callback([&] {
    Reader reader(args.output, args.partition);
    reader.ReadToEnd([](const Record&) {}, args.patience());
    std::cout << "watching\n" << std::flush;
    AwaitRecords(reader, 1, args.patience());
    std::cout << "committed\n" << std::flush;
  });

  CLI::App* pulse = app.add_subcommand(
      "pulse",
      "Print 'watching' at a topic's end, then the partition and the monotonic clock's "
      "microseconds whenever committed records arrive");
  pulse->add_option("topic", args.output)->required();
  pulse->callback([&] {
    Reader reader(args.output);
    reader.ReadToEnd([](const Record&) {}, args.patience());
    std::cout << "watching\n" << std::flush;
    PrintArrivals(reader);
  });
}

void AddCheckCommands(CLI::App& app, Arguments& args) {
  CLI::App* check = app.add_subcommand("check", "Verify every running total in an output topic");
  check->add_option("input", args.input)->required();
  check->add_option("output", args.output)->required();
  check->add_flag("--so-far", args.so_far, "The job has stopped midway through one partition");
  AddTimeout(*check, args, "Seconds to wait for the next record");
  check->callback([&] {
    Print(CheckOutputs(args.input, args.output, args.patience(), args.so_far),
          "every running total appears once, in order");
  });

  CLI::App* totals = app.add_subcommand("check-totals", "Verify the final totals in a changelog");
  totals->add_option("input", args.input)->required();
  totals->add_option("changelog", args.output)->required();
  totals->add_option("--key-prefix", args.key_prefix, "What precedes the account, in C escapes");
  AddTimeout(*totals, args, "Seconds to wait for the next record");
  totals->callback([&] {
    std::string prefix;
    if (!absl::CUnescape(args.key_prefix, &prefix)) {
      throw std::runtime_error("--key-prefix has a bad escape");
    }
    Print(CheckTotals(args.input, args.output, prefix, args.patience()),
          "every final total is right");
  });
}

}  // namespace
}  // namespace load

int main(int argc, char** argv) {
  CLI::App app("Sends payments to the Kafka in KAFKA_BROKERS and checks the balances made of them");
  app.require_subcommand(1);
  app.set_version_flag("--version", absl::StrCat("librdkafka ", rd_kafka_version_str()));
  load::Arguments args;
  load::AddTopicCommands(app, args);
  load::AddSendCommands(app, args);
  load::AddWaitCommands(app, args);
  load::AddCheckCommands(app, args);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error);
  } catch (const std::exception& error) {
    std::cerr << "payments: " << error.what() << "\n";
    return 1;
  }
  return 0;
}
