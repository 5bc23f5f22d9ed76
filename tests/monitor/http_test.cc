// The HTTP server of apps that run in the test's own process, on real servers.
#include <curl/curl.h>
#include <fmt/core.h>
#include <piste/json.h>
#include <prometheus/counter.h>
#include <prometheus/registry.h>

#include <atomic>
#include <future>
#include <list>
#include <map>
#include <mutex>
#include <set>

#include "kafka/options.h"
#include "payments.pb.h"
#include "support/child.h"
#include "support/embedded.h"
#include "support/proxy.h"

namespace piste::real {
namespace {

using examples::Balance;
using nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kToken = "a-token-for-this-test%41";
constexpr const char* kMarkup = "<img src=x onerror=document.title='run'>";
constexpr int64_t kIn2100 = 4'102'444'800'000;

// Holds up user code while it is shut.
struct Barrier {
  void Pass() const { shut.wait(true); }
  void Open() {
    shut = false;
    shut.notify_all();
  }

  std::atomic<bool> shut = true;
};

// Counts each key's records, and does as their values say.
class Notes : public StreamProcessor<std::string, Due<int64_t>> {
 public:
  Notes(Topic<Balance> output, const Barrier* barrier)
      : output_(std::move(output)), barrier_(barrier) {}

  absl::Status Process(const std::string& note, Context& context) override {
    if (note == "hang") barrier_->Pass();
    if (note.starts_with("fail")) return absl::InternalError(note);
    if (note == "time") {
      timers_.Set(context.key(), absl::FromUnixMillis(kIn2100), 7);
      windows_.Update(context, [](int64_t& count) { ++count; });
      sessions_.Update(context, [](int64_t& count) { ++count; });
    }
    *latest_.Mutable() = note;
    Balance* total = totals_.Mutable(context.key());
    total->set_count(total->count() + 1);
    return context.Publish(output_, context.key(), *total);
  }
  absl::Status Process(const Due<int64_t>&, Context&) override { return absl::OkStatus(); }

 private:
  Topic<Balance> output_;
  const Barrier* barrier_;
  Table<Balance> totals_{this, "totals"};
  Value<std::string> latest_{this, "latest"};
  Timers<int64_t> timers_{this, "timers"};
  Windows<int64_t> windows_{this, "windows", Hopping{absl::Hours(2), absl::Hours(1)}};
  Windows<int64_t> sessions_{this, "sessions", Sessions{absl::Hours(1)},
                             [](int64_t& earlier, const int64_t& later) { earlier += later; }};
};

struct SlowToRestore : Scripted {
  explicit SlowToRestore(const Barrier* barrier) : Scripted(nullptr), barrier(barrier) {}
  absl::Status Restore(Partition&) override { return barrier->Pass(), absl::OkStatus(); }

  const Barrier* barrier;
};

struct SlowToCall : ConcurrentProcessor<std::string> {
  explicit SlowToCall(const Barrier* barrier) : barrier(barrier) {}
  absl::Status Process(const std::string&, Context&) const override {
    return barrier->Pass(), absl::OkStatus();
  }

  const Barrier* barrier;
};

using Headers = std::map<std::string, std::string>;

struct Answer {
  long status = 0;
  std::string headers;
  std::string body;
};

Answer Fetch(const char* method, const std::string& url, const Headers& headers = {}) {
  const curl_write_callback append = [](char* data, size_t /*one*/, size_t size, void* text) {
    static_cast<std::string*>(text)->append(data, size);
    return size;
  };
  curl_slist* lines = nullptr;
  for (const auto& [name, value] : headers)
    lines = curl_slist_append(lines, fmt::format("{}: {}", name, value).c_str());
  Answer answer;
  CURL* curl = curl_easy_init();
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, lines);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, append);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &answer.headers);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer.body);
  const CURLcode result = curl_easy_perform(curl);
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer.status);
  curl_easy_cleanup(curl);
  curl_slist_free_all(lines);
  if (result != CURLE_OK) throw std::runtime_error("no answer to " + url);
  return answer;
}

// An app on a free port, and a client of it.
struct Served {
  Served(const std::string& name, const std::vector<std::string>& flags) : app(name, flags) {
    app.LogTo([this](const auto&, std::string_view message) {
      const std::lock_guard lock(mutex);
      log += fmt::format("{}\n", message);
    });
  }

  void Start() {
    Must(app.Start());
    const std::lock_guard lock(mutex);
    port = std::stoi(log.substr(log.find(':', log.find("http://") + 7) + 1));
  }

  Answer Get(const std::string& path, const Headers& headers = {}) const {
    return Fetch("GET", address() + path, headers);
  }
  json Json(const std::string& path) const { return json::parse(Get(path).body); }
  json Row(const std::string& query) const { return Json("/state?processor=p&" + query); }
  // The status codes of /healthz and /readyz, once they say this.
  std::pair<int, int> AwaitStatus(const std::string& status) const {
    Await(status, [&] { return Json("/readyz")["status"] == status; });
    return {Get("/healthz").status, Get("/readyz").status};
  }
  void AwaitMetric(const std::string& line) const {
    Await(line, [&] { return Get("/metrics").body.find(line + "\n") != std::string::npos; });
  }
  std::string address() const { return fmt::format("127.0.0.1:{}", port); }

  std::mutex mutex;
  std::string log;
  int port = 0;
  App app;
};

class Http : public Embedded {
 protected:
  ~Http() override { barrier_.Open(); }

  Served& Make(std::vector<std::string> flags = {}, const std::string& address = "0") {
    flags.insert(flags.end(), {"--http=" + address, "--set=cache=off"});
    return served_.emplace_back(name_, flags);
  }
  Served& Wire(Served& served) {
    served.app.Stream<Notes>("p", {served.app.Register<std::string>(input_)},
                             served.app.Register<Balance>(output_), &barrier_);
    return served;
  }
  Served& Serve(std::vector<std::string> flags = {}, const std::string& address = "0") {
    Served& served = Wire(Make(std::move(flags), address));
    served.Start();
    served.AwaitStatus("ok");
    return served;
  }

  static int32_t Home(const std::string& key) {
    return kafka::PartitionOf(kafka::Partitioner::kMurmur2, key, 2);
  }
  // Returns once they are committed.
  void Process(const std::vector<Message>& messages) {
    kafka_.Send(input_, messages);
    kafka_.Read(output_, sent_ += messages.size());
  }

  const std::string input_ = NewTopic(2);
  const std::string output_ = NewTopic();
  size_t sent_ = 0;
  Barrier barrier_;
  std::list<Served> served_;
};

TEST_F(Http, AnIdleAppShowsThatKafkaIsAwayAndStaysAlive) {
  Proxy proxy(Brokers());
  const Served& served = Serve({"--brokers=" + proxy.address()});
  proxy.Cut(true);
  EXPECT_EQ(served.AwaitStatus("kafka_unreachable"), std::pair(200, 503));
  EXPECT_EQ(served.Json("/status")["status"], "kafka_unreachable");
  served.AwaitMetric("piste_kafka_reachable 0");
  proxy.Cut(false);
  EXPECT_EQ(served.AwaitStatus("ok"), std::pair(200, 200));
  served_.clear();
}

TEST_F(Http, MetricsPassPromtoolAndAreObservedInCodeToo) {
  Served& served = Wire(Make({"--set=on_error=skip"}));
  prometheus::BuildCounter()
      .Name("own_total")
      .Help("Two\nlines \\")
      .Register(served.app.metric_registry())
      .Add({{"text", "\"\n\xff"}})
      .Increment(3);
  const auto kinds = std::make_shared<std::set<Observation::Kind>>();
  served.app.Observe([kinds](const Observation& seen) { kinds->insert(seen.kind); });
  served.Start();
  kafka_.Send(input_, {{"a", "fail", 0}});
  Process({{"a", "", 0}, {"b", "", 0}});
  served.AwaitMetric(R"(piste_records_total{partition="0",processor="p"} 3)");
  served.AwaitMetric(R"(piste_lag_records{partition="0",processor="p"} 0)");
  served.AwaitMetric(R"(piste_takeover_seconds_count{processor="p"} 2)");

  const std::string text = served.Get("/metrics").body;
  for (const char* line : {R"(piste_errors_total{outcome="skipped",processor="p"} 1)",
                           R"(piste_state_rows{partition="0",processor="p"} 3)",
                           R"(own_total{text="\"\n%FF"} 3)", "piste_ready 1"})
    EXPECT_THAT(text, HasSubstr(fmt::format("\n{}\n", line)));
  for (const char* phase : {"decode", "handle", "encode", "publish"}) {
    const auto count = fmt::format(R"(phase_seconds_count{{phase="{}",processor="p"}} )", phase);
    EXPECT_THAT(text, AllOf(HasSubstr(count), Not(HasSubstr(count + "0"))));
  }
  Child promtool({"/bin/sh", "-c", R"(printf %s "$TEXT" | promtool check metrics)"},
                 {{"TEXT", text}});
  EXPECT_EQ(promtool.Wait(), 0);

  served.app.Stop();
  Must(served.app.Wait());
  EXPECT_EQ(served.app.metrics().skipped_records, 1U);
  EXPECT_EQ(kinds->size(), Observation::kPublish + 1U);
  EXPECT_THROW(served.Get("/healthz"), std::runtime_error);
}

TEST_F(Http, AStoppedPartitionIsAliveButNotReadyAndItsLagGrows) {
  const Served& served = Serve();
  EXPECT_EQ(served.AwaitStatus("ok"), std::pair(200, 200));
  kafka_.Send(input_, {{"a", "fail here", 1}, {"a", "", 1}});
  EXPECT_EQ(served.AwaitStatus("stopped"), std::pair(200, 503));
  const json stopped = served.Json("/healthz")["partitions"].at(0);
  EXPECT_EQ(stopped["partition"], 1);
  EXPECT_THAT(stopped["cause"].get<std::string>(), HasSubstr("offset 0: fail here"));
  kafka_.Send(input_, {{"a", "", 1}});
  served.AwaitMetric(R"(piste_lag_records{partition="1",processor="p"} 3)");
  EXPECT_EQ(served.Get("/state?processor=p&table=totals&key=a&partition=1").status, 503);
}

TEST_F(Http, APartitionThatCannotBeRestoredHasALag) {
  struct Stranded : Scripted {
    Stranded() : Scripted(nullptr) {}
    absl::Status Restore(Partition&) override { return absl::UnavailableError("away"); }
  };
  kafka_.Send(input_, {{"a", "", 0}});
  Served& first = Make({"--until-end"});
  first.app.Stream<Scripted>("p", {first.app.Register<std::string>(input_)},
                             [](const std::string&, Context&) { return absl::OkStatus(); });
  ASSERT_TRUE(first.app.Start().ok() && first.app.Wait().ok());

  kafka_.Send(input_, {{"a", "", 0}, {"a", "", 0}});
  Served& second = Make({});
  second.app.Stream<Stranded>("p", {second.app.Register<std::string>(input_)});
  second.Start();
  second.AwaitMetric(R"(piste_lag_records{partition="0",processor="p"} 2)");
}

TEST_F(Http, ARetriedCallIsHealthyAndSaysWhy) {
  Served& served = Make({"--set=ownership=kafka"});
  served.app.Stream<Scripted>(
      "p", {served.app.Register<std::string>(input_)}, [this](const std::string&, Context&) {
        return barrier_.shut ? absl::UnavailableError("away") : absl::OkStatus();
      });
  served.Start();
  served.AwaitStatus("ok");
  kafka_.Send(input_, {{"a", "", 0}});
  Await("retries", [&] { return served.app.metrics().retries >= 4; });
  EXPECT_EQ(served.AwaitStatus("retrying"), std::pair(200, 200));
  const json status = served.Json("/status");
  EXPECT_EQ(status["partitions"][0]["owner"]["http"], served.address());
  ASSERT_EQ(status["errors"].size(), 1U);
  EXPECT_EQ(status["errors"][0]["message"], "away");
  EXPECT_GE(status["errors"][0]["times"], 3);
  barrier_.Open();
  served.AwaitStatus("ok");
}

TEST_F(Http, AStuckHandlerIsNamedWhileItIsStuck) {
  const Served& served = Serve({"--set=http.stuck_after=500ms"});
  Process({{"a", "", 1}});
  served.AwaitMetric(R"(piste_records_total{partition="1",processor="p"} 1)");
  kafka_.Send(input_, {{"a", "hang", 1}, {"a", "", 1}});
  Await("a stuck handler", [&] { return served.Json("/healthz")["partitions"].size() == 2; });
  EXPECT_EQ(served.AwaitStatus("stuck"), std::pair(503, 503));
  const json partitions = served.Json("/healthz")["partitions"];
  EXPECT_EQ(partitions[0]["condition"], "blocked");
  EXPECT_EQ(partitions[1]["condition"], "stuck");
  EXPECT_GE(partitions[1]["call_ms"], 500);
  served.AwaitMetric(R"(piste_lag_records{partition="1",processor="p"} 2)");
  barrier_.Open();
  EXPECT_EQ(served.AwaitStatus("ok"), std::pair(200, 200));
}

TEST_F(Http, AConcurrentCallCanBeStuckToo) {
  Served& served = Make({"--set=http.stuck_after=500ms"});
  served.app.Stream<SlowToCall>("p", {served.app.Register<std::string>(input_)}, &barrier_);
  served.Start();
  served.AwaitStatus("ok");
  kafka_.Send(input_, {{"a", "", 1}});
  EXPECT_EQ(served.AwaitStatus("stuck"), std::pair(503, 503));
  EXPECT_EQ(served.Json("/healthz")["partitions"].at(0)["partition"], 1);
  barrier_.Open();
  served.AwaitMetric(R"(piste_record_phase_seconds_count{phase="handle",processor="p"} 1)");
  EXPECT_EQ(served.AwaitStatus("ok"), std::pair(200, 200));
}

TEST_F(Http, ALongRestoreIsNotStuck) {
  Served& served = Make({"--set=http.stuck_after=100ms"});
  served.app.Stream<SlowToRestore>("p", {served.app.Register<std::string>(NewTopic())}, &barrier_);
  served.Start();
  Await("a long call",
        [&] { return served.Get("/readyz").body.find("call_ms") != std::string::npos; });
  EXPECT_EQ(served.AwaitStatus("restoring"), std::pair(200, 503));
  barrier_.Open();
  served.AwaitStatus("ok");
}

TEST_F(Http, EachKindOfRowIsGivenAsJson) {
  const Served& served = Serve({"--threads=2", "--set=checkpoint.interval=1h"});
  const std::string binary("\0\xfb\xff", 3);
  const int64_t hour = (absl::ToUnixMillis(absl::Now()) / 3'600'000) * 3'600'000;
  const auto time = [&](int hours) {
    return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixMillis(hour + hours * 3'600'000),
                            absl::UTCTimeZone());
  };
  Process({{"a", "time", Home("a"), hour},
           {"ab", "time", Home("a"), hour},
           {binary, "", Home(binary)},
           {"x=a +", "", Home("x=a +")},
           {"stray", "", 1 - Home("stray")}});

  EXPECT_EQ(served.Row("table=totals&key=a"), (json{{"processor", "p"},
                                                    {"partition", Home("a")},
                                                    {"table", "totals"},
                                                    {"key", "a"},
                                                    {"value", {{"cents", 0}, {"count", 1}}}}));
  for (const char* key : {"key=%00%FB%FF", "key_base64=APv/", "key_base64=APv_"})
    EXPECT_EQ(served.Row(fmt::format("table=totals&{}", key))["key_base64"], "APv/") << key;
  EXPECT_EQ(served.Row("table=totals&&key=x=a+%2B")["key"], "x=a +");
  EXPECT_EQ(served.Row("table=totals&key=stray")["partition"], 1 - Home("stray"));
  EXPECT_TRUE(served.Row(fmt::format("table=latest&partition={}", Home("a")))["value"].is_string());
  EXPECT_EQ(served.Row("table=timers&key=a")["due"], "2100-01-01T00:00:00.000Z");
  const auto window = [&](int start) {
    return json{{"key", "a"}, {"start", time(start)}, {"end", time(start + 2)}, {"value", 1}};
  };
  EXPECT_EQ(served.Row("table=windows&key=a")["windows"], json::array({window(-1), window(0)}));
  EXPECT_EQ(served.Row("table=sessions&key=a")["sessions"],
            json::array({{{"start", time(0)}, {"end", time(1)}, {"value", 1}}}));

  EXPECT_EQ(served.Get("/state?processor=p&table=totals&key=absent").status, 404);
  EXPECT_EQ(served.Get("/state?processor=p&table=totals&key=").status, 404);
  const std::pair<const char*, const char*> mistakes[] = {
      {"table=total&key=a", "p has totals, latest"},
      {"table=totals", "either key or key_base64"},
      {"table=totals&key=a&key=b", "each once"},
      {"table=totals&key_base64=!", "not base64"},
      {"table=totals&key=a&partition=2", "from 0 to 1"},
      {"table=latest", "give a partition"}};
  for (const auto& [query, cure] : mistakes)
    EXPECT_THAT(served.Row(query).value("error", ""), HasSubstr(cure)) << query;
}

TEST_F(Http, ARowThatIsElsewhereNamesItsOwner) {
  const Served& owner = Serve({fmt::format("--partition={}", Home("a"))});
  const Served& other = Serve({fmt::format("--partition={}", 1 - Home("a"))});
  Process({{"a", "", Home("a")}});
  EXPECT_EQ(other.Get("/state?processor=p&table=totals&key=a").status, 421);
  EXPECT_EQ(other.Row("table=totals&key=a")["owner"]["http"], owner.address());
  EXPECT_EQ(owner.Row("table=totals&key=a")["value"]["count"], 1);
}

TEST_F(Http, AProcessorThatRunsElsewhereNamesItsProcesses) {
  const std::string second_input = NewTopic();
  for (const char* flag : {"--processors=p", "--processors=q"}) {
    Served& served = Wire(Make({flag}));
    served.app.Stream<SlowToCall>("q", {served.app.Register<std::string>(second_input)}, &barrier_);
    served.Start();
    served.AwaitStatus("ok");
  }
  EXPECT_EQ(served_.back().Get("/state?processor=p&table=totals&key=a").status, 421);
  EXPECT_EQ(served_.back().Row("table=totals&key=a")["run_by"].at(0)["http"],
            served_.front().address());
}

TEST_F(Http, LookUpsThatWaitAreLimitedAndLeaveTheProbesFree) {
  const Served& served = Serve();
  kafka_.Send(input_, {{"a", "hang", 0}});
  served.AwaitMetric(R"(piste_lag_records{partition="0",processor="p"} 1)");
  std::atomic<int> refused = 0;
  std::list<std::future<void>> clients;
  for (int i = 0; i < 20; ++i) {
    clients.push_back(std::async(std::launch::async, [&] {
      if (served.Get("/state?processor=p&table=totals&key=a").status == 429) ++refused;
    }));
  }
  Await("all but 16 to be refused", [&] { return refused == 4; });
  EXPECT_EQ(served.Get("/healthz").status, 200);
  barrier_.Open();
}

TEST_F(Http, OnLoopbackOtherSitesAndWritesAreRefused) {
  const Served& served = Serve();
  const std::string row = "/state?processor=p&table=totals&key=a";
  for (const char* host : {"localhost", "LOCALHOST:1", "127.0.0.1:1", "[::1]", "[::1]:1"})
    EXPECT_EQ(served.Get(row, {{"Host", host}}).status, 404) << host;
  for (const char* host : {"site.example", "localhost.example:1", "127.0.0.1.example", "0.0.0.0"}) {
    for (const std::string& path : {row, std::string("/status")})
      EXPECT_EQ(served.Get(path, {{"Host", host}}).status, 403) << host;
  }
  EXPECT_EQ(served.Get(row, {{"Sec-Fetch-Site", "cross-site"}}).status, 403);
  EXPECT_EQ(Fetch("DELETE", served.address() + row).status, 405);
  EXPECT_THAT(served.Get("/").headers, HasSubstr("Content-Security-Policy: default-src 'none'"));

  const auto start = [&](Served& next) { return Wire(next).app.Start().ToString(); };
  EXPECT_THAT(start(Make({}, served.address())), HasSubstr("Address already in use"));
  Served& clashing = Make();
  prometheus::BuildCounter().Name("piste_own").Register(clashing.app.metric_registry()).Add({});
  EXPECT_THAT(start(clashing), HasSubstr("piste_own needs another name"));
}

TEST_F(Http, OffLoopbackStateAndCausesNeedTheToken) {
  const Served& with =
      Serve({"--partition=0", fmt::format("--set=http.token={}", kToken)}, "0.0.0.0:0");
  const Served& without = Serve({"--partition=1"}, "0.0.0.0:0");
  Process({{"a", "private", 0}, {"a", "private", 1}});
  const std::string row = "/state?processor=p&table=latest&partition=";
  const auto bearing = [](const std::string& token) {
    return Headers{{"Authorization", "Bearer " + token}};
  };
  const std::string token = kToken;
  EXPECT_THAT(with.Get(row + "0", bearing(token)).body, HasSubstr("private"));
  for (const std::string& wrong :
       {std::string(), token + token, token.substr(1), "A" + token.substr(1)})
    EXPECT_EQ(with.Get(row + "0", bearing(wrong)).status, 401) << wrong;
  EXPECT_EQ(with.Get(row + "0").status, 401);
  EXPECT_EQ(without.Get(row + "1", bearing("")).status, 403);

  kafka_.Send(input_, {{"a", "fail, in private", 0}});
  with.AwaitStatus("stopped");
  for (const char* path : {"/status", "/healthz", "/readyz"}) {
    EXPECT_THAT(with.Get(path).body, Not(HasSubstr("private"))) << path;
    EXPECT_THAT(with.Get(path, bearing(token)).body,
                AllOf(HasSubstr("private"), Not(HasSubstr(token))));
  }
  Served& ended = served_.front();
  ended.app.Stop();
  ended.app.Wait().IgnoreError();
  EXPECT_THAT(ended.log, Not(HasSubstr(token)));
}

TEST_F(Http, TheStatusPageWorksInABrowser) {
  const Served& served = Serve({fmt::format("--set=http.token={}", kToken), "--set=on_error=skip"});
  Process({{kMarkup, "", Home(kMarkup)}});
  kafka_.Send(input_, {{"a", fmt::format("fail {}", kMarkup), 0}});
  Child browser({BROWSE_PROGRAM, served.address(), name_, kMarkup}, {{"PISTE_HTTP_TOKEN", kToken}});
  EXPECT_EQ(browser.Wait(), 0);
}

}  // namespace
}  // namespace piste::real
