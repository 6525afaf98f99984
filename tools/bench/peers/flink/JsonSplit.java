import java.io.BufferedInputStream;
import java.io.IOException;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;

/** One split of a file of JSON lines. A line belongs to the split that holds its first byte. */
record JsonSplit(JsonParser json, long limit) {
    static JsonSplit open(FSDataInputStream in, long end) throws IOException {
        if (in.getPos() > 0) {
            in.seek(in.getPos() - 1);
            for (int b = 0; b != '\n' && b != -1; ) b = in.read();
        }
        long limit = end - in.getPos();
        return new JsonSplit(new JsonFactory().createParser(new BufferedInputStream(in, 1 << 17)), limit);
    }

    /** Moves to the next line's opening brace. False at the split's end. */
    boolean nextLine() throws IOException {
        return json.nextToken() != null && json.currentTokenLocation().getByteOffset() < limit;
    }
}
