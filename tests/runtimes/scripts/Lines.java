class Lines {
    static double hot(int n) {
        double sum = 1.5;
        for (int i = 0; i < n; i++)
            sum = Math.sqrt(sum + i) / 1.1 + Math.sqrt(sum) / 1.3;
        return sum;
    }

    public static void main(String[] arguments) {
        double sum = 0;
        for (int round = 0; round < 3000; round++)
            sum += hot(10000);
        System.out.println(sum);
    }
}
