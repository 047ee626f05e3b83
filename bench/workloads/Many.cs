// build: mcs Many.cs
// Keeps N objects alive: half in one linked list, half as leaves that a shuffled array shares with it.
using System;

class Link { public Link Next; public Leaf Leaf; }
class Leaf { public long Value; }

static class Many {
    static Link head;
    static Leaf[] index;

    static void Main(string[] arguments) {
        index = new Leaf[int.Parse(arguments[0]) / 2];
        var random = new Random(1);
        for (int i = 0; i < index.Length; i++) {
            head = new Link { Next = head, Leaf = new Leaf { Value = i } };
            int other = random.Next(i + 1);
            index[i] = index[other];
            index[other] = head.Leaf;
        }
        GC.Collect();
    }
}
