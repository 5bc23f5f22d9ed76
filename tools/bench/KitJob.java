import com.google.protobuf.InvalidProtocolBufferException;
import java.nio.charset.StandardCharsets;
import java.util.Properties;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.TopologyTestDriver;
import piste.examples.Payments.Balance;
import piste.examples.Payments.Payment;

/**
 * The tests of kit_job.cc, on Kafka Streams' test driver, which commits every record.
 *
 * <p>Arguments: STATE_FOLDER REPEATS RECORDS KEYS. It prints what the repeats cost.
 */
public final class KitJob {
  private static void runTest(Properties properties, long records, long keys)
      throws InvalidProtocolBufferException {
    var topology = StreamsJob.inMemory("payments", "balances");
    try (var driver = new TopologyTestDriver(topology, properties)) {
      var writer = new ByteArraySerializer();
      var reader = new ByteArrayDeserializer();
      var payments = driver.createInputTopic("payments", writer, writer);
      for (long i = 0; i < records; i++) {
        byte[] key = ("account-" + i % keys).getBytes(StandardCharsets.UTF_8);
        payments.pipeInput(key, Payment.newBuilder().setCents(i).build().toByteArray());
      }

      long right = 0;
      for (byte[] value : driver.createOutputTopic("balances", reader, reader).readValuesToList()) {
        if (!isTotalAfter(right++, keys, Balance.parseFrom(value))) {
          throw new IllegalStateException("a balance is wrong");
        }
      }
      if (right != records || driver.getKeyValueStore("totals").approximateNumEntries() != keys) {
        throw new IllegalStateException("an output or a row is missing");
      }
    }
  }

  private static boolean isTotalAfter(long payment, long keys, Balance total) {
    long count = payment / keys + 1;
    return total.getCount() == count && total.getCents() == count * (payment % keys + payment) / 2;
  }

  public static void main(String[] args) throws InvalidProtocolBufferException {
    var properties = new Properties();
    properties.put("state.dir", args[0]);
    properties.put("default.key.serde", Serdes.ByteArraySerde.class);
    properties.put("default.value.serde", Serdes.ByteArraySerde.class);
    long repeats = Long.parseLong(args[1]);
    long records = Long.parseLong(args[2]);
    var start = StreamsJob.Reading.now();
    for (long i = 0; i < repeats; i++) {
      runTest(properties, records, Long.parseLong(args[3]));
    }
    System.out.println(start.costUntil(StreamsJob.Reading.now(), repeats * records));
  }
}
