// Box2D: balls fall on a pyramid of boxes, beside a swinging chain.
#include <Box2D/Box2D.h>

#include "../common.h"

static b2Body *add(b2World &world, const b2Shape &shape, float x, float y, b2BodyType type = b2_dynamicBody) {
    b2BodyDef definition;
    definition.type = type;
    definition.position.Set(x, y);
    b2Body *body = world.CreateBody(&definition);
    body->CreateFixture(&shape, 5);
    return body;
}

int main(int argc, char **argv) {
    b2World world(b2Vec2(0, -10));
    world.SetAllowSleeping(false);
    b2EdgeShape ground;
    ground.Set(b2Vec2(-80, 0), b2Vec2(80, 0));
    b2PolygonShape box;
    box.SetAsBox(0.5f, 0.5f);
    b2CircleShape ball;
    ball.m_radius = 0.6f;

    b2Body *link = add(world, ground, 0, 0, b2_staticBody);
    for (int i = 0; i < 16; i++) {
        b2Body *next = add(world, box, 26.0f + i, 20);
        b2RevoluteJointDef joint;
        joint.Initialize(link, next, b2Vec2(25.5f + i, 20));
        world.CreateJoint(&joint);
        link = next;
    }
    for (int row = 0; row < 16; row++)
        for (int column = row; column < 16; column++) add(world, box, 1.1f * column - 0.55f * row, 0.5f + row);
    for (int i = 0; i < 40; i++) add(world, ball, next_random() % 1600 / 100.0f, 18 + 0.7f * i);

    for (int step = 10 * work(argc, argv); step > 0; step--) world.Step(1 / 60.0f, 8, 3);
    for (b2Body *body = world.GetBodyList(); body; body = body->GetNext())
        absorb_bytes(&body->GetPosition(), sizeof(b2Vec2));
    return report();
}
