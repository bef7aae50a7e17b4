// As quarters.py.
import java.util.HashMap;

public class Quarters {
    static final int[] TABLE = new int[1 << 20];

    static int mix_bits(int count, int state) {
        for (int i = 0; i < count; i++) state = (state * 31 + i) % 1000003;
        return state;
    }

    static int format_rows(int count, int state) {
        for (int i = 0; i < count; i++) state += new StringBuilder().append(i).append(':').append(state & 255).length();
        return state & 0xfffff;
    }

    static int count_keys(int count, int state) {
        HashMap<Integer, Integer> counts = new HashMap<>();
        for (int i = 0; i < count; i++) counts.put(i & 1023, counts.getOrDefault(i & 1023, 0) + 1);
        return state + counts.size();
    }

    static int walk_table(int count, int state) {
        int at = state % TABLE.length;
        for (int i = 0; i < count; i++) at = TABLE[at];
        return at;
    }

    public static void main(String[] args) {
        int[] n = new int[args.length];
        for (int i = 0; i < n.length; i++) n[i] = Integer.parseInt(args[i]);
        for (int i = 0; i < TABLE.length; i++) TABLE[i] = (i * 1664525 + 1013904223) & (TABLE.length - 1);
        int state = 1;
        for (int round = 0; round < n[0]; round++)
            state = walk_table(n[4], count_keys(n[3], format_rows(n[2], mix_bits(n[1], state))));
        System.out.println(state);
    }
}
