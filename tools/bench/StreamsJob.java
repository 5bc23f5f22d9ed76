import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.ObjectWriter;
import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import com.sun.management.OperatingSystemMXBean;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Locale;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.CloseOptions.GroupMembershipOperation;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;
import piste.bench.Customers.Customer;
import piste.examples.Payments.Balance;
import piste.examples.Payments.Payment;

/**
 * The balances job on Kafka Streams.
 *
 * <p>Arguments: INPUT OUTPUT STORE RECORDS [PROPERTY=VALUE...]. An empty OUTPUT is none. STORE is
 * "memory" or "rocksdb". The job stops after RECORDS and prints what the last two thirds cost; with
 * 0, it runs until SIGTERM. With -Dprofile.bytes, its rows are customers in place of balances. With
 * -Djson, its input and output are JSON, and its rows stay protobuf, as piste's do.
 */
public final class StreamsJob {
  private static final String TABLE = "totals";
  private static final int PROFILE_BYTES = Integer.getInteger("profile.bytes", 0);
  private static final boolean JSON = Boolean.getBoolean("json");

  /** The status that -XX:+ExitOnOutOfMemoryError gives, too. */
  private static final int HEAP_TOO_SMALL = 3;

  private static final long THRASH_WINDOW_MS = 3000;
  private static final double THRASH_SHARE = 0.9;

  record Reading(long wallNanos, long cpuNanos) {
    static Reading now() {
      var system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
      return new Reading(System.nanoTime(), system.getProcessCpuTime());
    }

    /** As contestant.py's Cost. */
    String costUntil(Reading end, long records) {
      return String.format(
          Locale.ROOT,
          "{\"records\": %d, \"seconds\": %f, \"cpu_seconds\": %f}",
          records,
          (end.wallNanos - wallNanos) / 1e9,
          (end.cpuNanos - cpuNanos) / 1e9);
    }
  }

  /** Counted by the one stream thread. The latch publishes the readings. */
  private static final class Meter {
    final CountDownLatch finished = new CountDownLatch(1);
    private final long records;
    private final long warmUp;
    private long processed;
    private Reading start;
    private Reading end;

    Meter(long records) {
      this.records = records;
      this.warmUp = records / 3;
    }

    void count() {
      if (++processed == warmUp) {
        start = Reading.now();
      } else if (processed == records) {
        end = Reading.now();
        finished.countDown();
      }
    }

    String json() {
      return start.costUntil(end, records - warmUp);
    }
  }

  /** Plain classes, with a reader and a writer made once: Jackson's quickest binding. */
  private static final class Json {
    public static final class Payment {
      public String account;
      public long cents;
      public long time_ms;
      public String merchant;
      public String note;
    }

    public static final class Total {
      public long cents;
      public long count;
    }

    private static final ObjectReader READER = new ObjectMapper().readerFor(Payment.class);
    private static final ObjectWriter WRITER = new ObjectMapper().writerFor(Total.class);

    static long centsOf(byte[] payment) throws IOException {
      return READER.<Payment>readValue(payment).cents;
    }

    static byte[] of(byte[] row) {
      try {
        Balance balance = Balance.parseFrom(row);
        var total = new Total();
        total.cents = balance.getCents();
        total.count = balance.getCount();
        return WRITER.writeValueAsBytes(total);
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }
  }

  /** Works on bytes, so that a key is never decoded and a balance is encoded only once. */
  private static final class Balances implements Processor<byte[], byte[], byte[], byte[]> {
    private final Meter meter;
    private final boolean publishes;
    private ProcessorContext<byte[], byte[]> context;
    private KeyValueStore<byte[], byte[]> totals;

    Balances(Meter meter, boolean publishes) {
      this.meter = meter;
      this.publishes = publishes;
    }

    @Override
    public void init(ProcessorContext<byte[], byte[]> context) {
      this.context = context;
      totals = context.getStateStore(TABLE);
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
      byte[] total = add(totals.get(record.key()), record.value());
      totals.put(record.key(), total);
      if (publishes) {
        context.forward(record.withValue(JSON ? Json.of(total) : total));
      }
      meter.count();
    }

    private static byte[] add(byte[] stored, byte[] payment) {
      try {
        long cents = JSON ? Json.centsOf(payment) : Payment.parseFrom(payment).getCents();
        return PROFILE_BYTES > 0 ? addToCustomer(stored, cents) : addToBalance(stored, cents);
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }

    private static byte[] addToBalance(byte[] stored, long cents)
        throws InvalidProtocolBufferException {
      Balance before = stored == null ? Balance.getDefaultInstance() : Balance.parseFrom(stored);
      return Balance.newBuilder()
          .setCents(before.getCents() + cents)
          .setCount(before.getCount() + 1)
          .build()
          .toByteArray();
    }

    private static byte[] addToCustomer(byte[] stored, long cents)
        throws InvalidProtocolBufferException {
      var customer = Customer.newBuilder();
      if (stored == null) {
        byte[] noise = new byte[PROFILE_BYTES / 2];
        ThreadLocalRandom.current().nextBytes(noise);
        customer.setProfile(ByteString.copyFromUtf8(HexFormat.of().formatHex(noise)));
      } else {
        customer.mergeFrom(stored);
      }
      return customer
          .setCents(customer.getCents() + cents)
          .setCount(customer.getCount() + 1)
          .build()
          .toByteArray();
    }
  }

  private static StoreBuilder<KeyValueStore<byte[], byte[]>> store(String kind) {
    var supplier =
        switch (kind) {
          case "memory" -> Stores.inMemoryKeyValueStore(TABLE);
          case "rocksdb" -> Stores.persistentKeyValueStore(TABLE);
          default -> throw new IllegalArgumentException("no such store: " + kind);
        };
    return Stores.keyValueStoreBuilder(supplier, Serdes.ByteArray(), Serdes.ByteArray());
  }

  private static Topology topology(
      String input, String output, StoreBuilder<?> store, Meter meter) {
    var topology = new Topology();
    topology.addSource("payments", input);
    topology.addProcessor("balances", () -> new Balances(meter, !output.isEmpty()), "payments");
    topology.addStateStore(store, "balances");
    if (!output.isEmpty()) {
      topology.addSink("output", output, "balances");
    }
    return topology;
  }

  static Topology inMemory(String input, String output) {
    return topology(input, output, store("memory"), new Meter(0));
  }

  private static long collectingMillis() {
    return ManagementFactory.getGarbageCollectorMXBeans().stream()
        .mapToLong(GarbageCollectorMXBean::getCollectionTime)
        .sum();
  }

  /** A heap that is nearly large enough would otherwise crawl for minutes before it ran out. */
  private static void awaitUnlessThrashing(Meter meter) throws InterruptedException {
    while (true) {
      long startNanos = System.nanoTime();
      long collectedBefore = collectingMillis();
      if (meter.finished.await(THRASH_WINDOW_MS, TimeUnit.MILLISECONDS)) {
        return;
      }
      double elapsedMillis = (System.nanoTime() - startNanos) / 1e6;
      if (collectingMillis() - collectedBefore > THRASH_SHARE * elapsedMillis) {
        Runtime.getRuntime().halt(HEAP_TOO_SMALL);
      }
    }
  }

  public static void main(String[] args) throws InterruptedException {
    var properties = new Properties();
    properties.put("bootstrap.servers", System.getenv("KAFKA_BROKERS"));
    properties.put("processing.guarantee", "exactly_once_v2");
    properties.put("num.stream.threads", 1);
    properties.put("default.key.serde", Serdes.ByteArraySerde.class);
    properties.put("default.value.serde", Serdes.ByteArraySerde.class);
    for (String setting : Arrays.copyOfRange(args, 4, args.length)) {
      String[] parts = setting.split("=", 2);
      properties.put(parts[0], parts[1]);
    }

    var store = store(args[2]);
    if (!"0".equals(properties.get("statestore.cache.max.bytes"))) {
      store.withCachingEnabled();
    }
    var meter = new Meter(Long.parseLong(args[3]));
    var topology =
        WindowCounts.SIZE_MS > 0
            ? WindowCounts.topology(args[0], args[1], TABLE, meter::count)
            : topology(args[0], args[1], store, meter);
    var streams = new KafkaStreams(topology, properties);
    streams.setUncaughtExceptionHandler(
        error -> {
          error.printStackTrace();
          Runtime.getRuntime().halt(1);
          return null;
        });
    // Closing commits what is left. Leaving the group spares the others the session timeout.
    var membership =
        Boolean.getBoolean("leave.group")
            ? GroupMembershipOperation.LEAVE_GROUP
            : GroupMembershipOperation.DEFAULT;
    var closing = CloseOptions.groupMembershipOperation(membership);
    Runtime.getRuntime().addShutdownHook(new Thread(() -> streams.close(closing)));
    streams.start();
    if (properties.containsKey("num.standby.replicas")) {
      Roles.logChanges(streams, TABLE);
    }
    awaitUnlessThrashing(meter);
    System.out.println(meter.json());
    System.exit(0);
  }
}
